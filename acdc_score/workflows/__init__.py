"""The jobs: each reads through `files`, computes through `core` and returns a value."""
