"""The steps that stage and commit output."""
