"""The values that scoring gives: rows, scored runs and the outcome of a command."""
