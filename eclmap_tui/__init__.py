"""The user interfaces: the commands, the terminal app, the figures and the manuscript."""
