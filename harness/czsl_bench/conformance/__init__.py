"""`plugin check`: the conformance checks that every method must pass."""
