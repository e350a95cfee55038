"""Samplers of a linearly constrained standard normal, and of a linear model's hyperparameters."""

CHAIN_COUNT = 4  # every model's draws are divided into this many chains
