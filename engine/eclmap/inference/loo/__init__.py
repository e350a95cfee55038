"""Leave-one-out scores: Pareto-smoothed importance sampling (PSIS), and refits where PSIS is unreliable."""
