"""A result as a document for a reviewer, and that document as HTML, Word, LaTeX or Markdown."""
