"""File output that never destroys data."""
