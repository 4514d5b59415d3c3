# Particle swarm optimization (Kennedy and Eberhart 1995).
_target_: commodax.optimizers.swarms.pso.PSO
inertia: 0.9
final_inertia: 0.2
cognitive: 2
social: 2
max_velocity: 0.1 # as a share of the distance between the bounds
