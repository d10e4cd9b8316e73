"""Inference with a trained model: prediction, retrieval, explanation and transfer."""
