# Harris hawks optimization (Heidari et al. 2019).
_target_: commodax.optimizers.swarms.hho.HHO
