"""The forms in which a job's past is kept: facts, tallies and messages."""
