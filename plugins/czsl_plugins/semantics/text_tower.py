"""Vectors for names from a backbone's text tower."""

from collections.abc import Mapping, Sequence

import torch

from czsl_bench import BenchError, Semantics, Vectors, as_words, load_backbone


class TextTowerVectors(Semantics):
    def __init__(self, backbone_name: str) -> None:
        backbone = load_backbone(backbone_name)
        if backbone.text is None:
            raise BenchError(f"{backbone_name} has no text tower to take vectors from.")
        self.text, self._fingerprint = backbone.text, backbone.fingerprint

    def fingerprint(self, vectors: Vectors) -> str:
        return self._fingerprint

    @torch.no_grad()
    def vectors(self, names: Sequence[str], aliases: Mapping[str, str]) -> Vectors:
        """`aliases` is ignored: a text tower can encode any name."""
        prompts = [self.text.tokenize(f"a photo of {as_words(name)}") for name in names]
        return self.text.encoder(prompts)(None).numpy()
