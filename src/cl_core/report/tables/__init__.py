"""Tables as CSV, Markdown, plain text and LaTeX."""
