"""Beam's in-process runner, within a memory budget and on all cores."""
