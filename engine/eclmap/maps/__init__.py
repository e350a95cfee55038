"""Quantities derived from a map's harmonic coefficients: intensity, temperature, depth and offsets."""
