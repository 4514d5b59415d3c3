"""From Hydra configuration to validated settings and models."""
