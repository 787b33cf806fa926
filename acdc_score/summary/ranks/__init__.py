"""Ranks of runs and of methods, and the paired tests between them."""
