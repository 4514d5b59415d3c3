"""Hydra configuration: every paper setting lives in these files."""
