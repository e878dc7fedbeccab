"""Clusters of similar documents, and which of each to keep."""
