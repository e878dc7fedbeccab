"""The exact join: token order, prefixes, routing and the scan."""
