"""What people see: the console, Markdown, LaTeX, JSON and the HTML report."""
