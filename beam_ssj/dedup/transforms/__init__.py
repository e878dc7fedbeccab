"""The feature's PTransforms."""
