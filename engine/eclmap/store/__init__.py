"""The DuckDB results store. No other package imports DuckDB or contains SQL."""
