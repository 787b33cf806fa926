"""Each doubt about an input, and how doubts are resolved."""
