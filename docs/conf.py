"""Sphinx's settings. Its search needs no server and no network, so the site works from disk too."""

project = html_title = "acdc-score"
extensions = ["myst_parser", "sphinx_external_toc"]
myst_heading_anchors = 3
smartquotes = False  # it would turn the two hyphens of an option into a dash
html_theme = "furo"
html_show_copyright = html_show_sphinx = html_copy_source = html_use_index = False
# The manual's tests give these blocks a meaning, and Pygments knows no such language.
suppress_warnings = ["misc.highlighting_failure"]
