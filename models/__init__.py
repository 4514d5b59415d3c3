"""Forecasters, from arrays to arrays: networks, VMD and baselines."""
