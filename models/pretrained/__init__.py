"""Foundation models, which forecast without training on the user's data."""

from commodax.models.pretrained.chronos2 import Chronos2

__all__ = ["Chronos2"]
