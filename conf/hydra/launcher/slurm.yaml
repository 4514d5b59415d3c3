# One Slurm array task for each job. The store must be on a file system that the nodes share.
defaults:
  - submitit_slurm

name: commodax
cpus_per_task: 2
mem_gb: 4
timeout_min: 240
# A job that is pre-empted or runs out of time is queued again, and resumes from its checkpoint.
max_num_timeout: 10
