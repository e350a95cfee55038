"""The pilot, the transit and white-light fits, and the fit of each model. No stage touches a store."""
