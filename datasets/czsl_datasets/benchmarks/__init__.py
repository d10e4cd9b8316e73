"""The standard benchmarks: their metadata, their downloads, and identification of local copies."""
