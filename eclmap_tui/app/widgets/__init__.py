"""The widgets that views are composed of. Only `chart_renderer` imports plotext."""
