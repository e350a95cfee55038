"""Orbits, spherical harmonics and the design matrix: arrays in, arrays out."""

MAX_LMAX = 10  # the highest degree of a map; kept here, where the study's schema can read it without NumPy
