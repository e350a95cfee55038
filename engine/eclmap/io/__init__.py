"""File readers, which return light curves in the units of the file."""
