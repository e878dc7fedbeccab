"""Says how each format's records are stored: what surrounds them, and how one is changed."""
