# Moth-flame optimization (Mirjalili 2015).
_target_: commodax.optimizers.swarms.mfo.MFO
spiral: 1 # b
final_r: -2 # t is drawn from [r, 1], and r falls from -1 to this; -1 is as Abu Doush et al. print it
