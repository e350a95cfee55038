"""Chart data as arrays and labels. `app/widgets` renders it in the terminal, and `figures` to files."""
