"""Each command as a Python function. `commodax.benchmark` exports them."""
