"""Readers and writers of the file formats that datasets use."""
