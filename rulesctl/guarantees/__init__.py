"""Proving a guarantee from all the rules together, or finding a call that gets through."""
