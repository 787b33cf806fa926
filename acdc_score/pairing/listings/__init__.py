"""Cases that the names of files do not tell."""
