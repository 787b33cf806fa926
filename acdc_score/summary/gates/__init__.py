"""Conditions that a run must meet: limits, tolerances, a baseline and drift."""
