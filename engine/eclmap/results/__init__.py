"""Opening stored results, and converting them to tables, sentences and export files."""
