"""Files on any Beam filesystem, and their codecs."""
