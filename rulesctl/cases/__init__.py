"""The cases of `kind: Test` documents: running them, and saying what they show."""
