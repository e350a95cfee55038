"""Coverage of the ranges, and false-alarm rates of the checks, on simulated light curves."""
