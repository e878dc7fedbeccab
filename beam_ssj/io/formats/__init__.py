"""Turns the bytes of a file into records and fields, and back."""
