"""The files that hold histories."""
