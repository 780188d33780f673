"""The conditions that read a job's past: `earlier`, `total` and Memories."""
