"""Pairs by any method, the best of them, and their scores against known pairs."""
