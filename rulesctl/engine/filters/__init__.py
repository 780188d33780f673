"""Removing and masking parts of a step."""
