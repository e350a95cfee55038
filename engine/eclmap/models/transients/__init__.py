"""The shapes of flares and dips, and the search for them that the `Transients` component runs."""
