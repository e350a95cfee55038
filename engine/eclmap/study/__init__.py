"""The study file: its schema, loading, editing, generation and run keys."""
