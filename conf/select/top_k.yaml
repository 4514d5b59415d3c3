# The swarm paper's Group A.
_target_: commodax.models.selection.TopK
k: 9
