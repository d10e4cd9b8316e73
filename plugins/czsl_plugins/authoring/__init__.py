"""`plugin new` and `plugin check`."""
