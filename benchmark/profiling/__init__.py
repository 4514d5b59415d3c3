"""Where the time and memory of a job go."""
