"""Charts and pictures of slices, drawn with matplotlib."""
