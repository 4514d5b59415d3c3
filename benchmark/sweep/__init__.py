"""From Hydra overrides to records in a store."""
