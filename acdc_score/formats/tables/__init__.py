"""Readers of the tables and lists that people save or type."""
