"""What a job remembers of its calls, and the conditions that read it."""
