"""Trying a pasted step. No tool runs, and nothing is recorded."""
