"""Conversion of a study's files to an `Observation`: time systems, units, bands, binning and visits."""
