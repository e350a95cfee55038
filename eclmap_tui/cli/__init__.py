"""One module per command. Heavy libraries are imported inside `run_command`, so --help starts quickly."""
