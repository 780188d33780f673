"""Recorded calls from the logs that teams already have."""
