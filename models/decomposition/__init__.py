"""Signal decomposition as a preprocessing step of any model."""
