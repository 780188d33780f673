"""Narrowing many rules down to the few that may fire on a step."""
