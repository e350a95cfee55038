"""A study's methods and results as LaTeX, and their compilation. The prose is in templates/."""
