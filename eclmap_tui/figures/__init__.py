"""Rendering of the paper's figures to files. This is the only package that imports matplotlib."""
