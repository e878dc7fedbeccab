"""Finds the passages, lines and paragraphs that came before, and cuts them out."""
