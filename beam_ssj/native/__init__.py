"""The kernel compiler, vector instructions and array helpers."""
