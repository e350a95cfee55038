"""Simulated studies, for the demo."""
