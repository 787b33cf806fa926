"""Draws exhibits as console text, Markdown or LaTeX, and results as JSON."""
