# MFO guided by a roulette wheel for each variable (Abu Doush et al. 2024).
_target_: commodax.optimizers.swarms.rwmfo.RWMFO
spiral: 1
final_r: -2
as_printed: false # true weights the wheel by the error, not by its inverse
