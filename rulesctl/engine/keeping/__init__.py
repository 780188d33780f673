"""Working out what a job has to remember of each call."""
