"""The leaderboard in each output format."""
