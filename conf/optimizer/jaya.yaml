# JAYA (Rao 2016).
_target_: commodax.optimizers.swarms.jaya.JAYA
