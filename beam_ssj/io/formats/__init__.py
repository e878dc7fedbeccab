"""From the bytes of a file to records and fields, and back."""
