"""Modal dialogs: prompts, text pages, the export dialog and the SQL prompt."""
