"""Our uses of the internals of Beam and argparse, as docs/developers/internals.md lists them.

Each module says why no public way serves, and checks as it loads that what it uses is still there.
"""
