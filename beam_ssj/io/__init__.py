"""Finding, splitting, reading and writing files on any Beam filesystem."""
