"""The cache directory: its entries, and the downloads that fill it."""
