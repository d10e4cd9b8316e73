"""The built-in methods, one package each."""
