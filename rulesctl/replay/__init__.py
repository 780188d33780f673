"""Recorded calls, put through the rules again."""
