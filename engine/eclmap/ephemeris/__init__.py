"""Validation of the data against the orbit."""
