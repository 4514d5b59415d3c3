"""`commodax runs`: selecting, deleting and refitting a store's runs."""
