"""Global-best moth-flame optimization (Abu Doush et al. 2024, Journal of Intelligent Systems)."""

import functools

from commodax.optimizers.swarms.mfo import MFO

# Only the best flame guides. That is a setting of MFO, so the two share one compiled program.
GBMFO = functools.partial(MFO, guiding=0)
