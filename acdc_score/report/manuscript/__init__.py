"""methods.md: what a command did, in words for a paper, with captions and references."""
