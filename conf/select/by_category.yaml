# The swarm paper's Group B.
_target_: commodax.models.selection.ByCategory
each: 2
groups: 4
