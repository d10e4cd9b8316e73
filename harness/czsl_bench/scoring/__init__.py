"""Top-k scoring of a model, block by block."""
