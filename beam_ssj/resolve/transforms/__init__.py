"""The transform `Resolve`, and the steps that it is made of."""
