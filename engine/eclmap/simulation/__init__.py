"""Light curves of known maps, and forecasts."""
