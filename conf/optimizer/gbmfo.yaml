# MFO guided by the best solution found (Abu Doush et al. 2024).
_target_: commodax.optimizers.swarms.gbmfo.GBMFO
spiral: 1
final_r: -2
