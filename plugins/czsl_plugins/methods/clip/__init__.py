"""Zero-shot CLIP (Radford et al., 2021)."""
