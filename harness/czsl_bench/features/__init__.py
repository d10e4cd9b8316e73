"""Backbones, the features that they give, and vectors for names."""
