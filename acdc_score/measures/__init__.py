"""From a prediction and its reference to rows and findings."""
