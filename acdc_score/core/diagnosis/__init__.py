"""Scoring predicted diagnoses, per unit and per patient."""
