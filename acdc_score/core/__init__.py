"""The values that all layers share. Nothing here reads a file or computes a score."""
