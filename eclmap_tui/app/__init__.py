"""The terminal app: its screen and state, views, widgets and dialogs."""
