"""Datasets: vocabularies, pair lists, samples and their images."""
