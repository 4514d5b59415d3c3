# One GPU for each job, whose seeds it trains together. Use it with device=gpu.
defaults:
  - slurm

gres: gpu:1
mem_gb: 16
