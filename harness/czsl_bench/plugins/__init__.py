"""The hooks, the specs that they return, and the registry that collects them."""
