"""One short module per command: it pairs, measures and summarises, and returns a value."""
