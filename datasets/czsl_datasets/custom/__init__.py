"""Custom datasets of labelled images: their readers, and the compositional splitter."""
