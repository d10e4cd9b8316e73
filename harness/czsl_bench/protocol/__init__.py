"""From scores to metrics. `docs/protocol.md` has the definitions."""
