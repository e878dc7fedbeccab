"""Beam's in-process runner, within a memory budget and closed to other machines."""
