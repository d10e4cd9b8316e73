"""Packs prompts so that a causal text tower computes each shared prefix once.

In a causal tower a token's state depends only on the tokens before it. So prompts form a trie, and
the tower can run over the trie's nodes as one sequence, if each node keeps its depth as its
position and attends only to its ancestors. "a photo of red shoes <end>" then costs two tokens.

Attention over n nodes costs n², so the trie is cut into short rows that each repeat the prefix.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from czsl_bench import Prompt

NODES_PER_ROW = 96


@dataclass(frozen=True)
class PackedPrompts:
    """R rows of n trie nodes, and the prompts that end in them."""

    tokens: Tensor
    depths: Tensor
    parents: Tensor
    """Each of these three is [R, n]. A root, like a padding node, is its own parent."""
    ends: Tensor
    """For each prompt that ends here, its last node among the R · n."""
    prompt_indices: Tensor
    """The index of each of those prompts in the input list."""
    max_length: int

    @classmethod
    def from_tries(cls, tries: Sequence[_Trie], device: torch.device) -> Self:
        width = max(len(trie.nodes) for trie in tries)
        nodes = np.zeros((len(tries), width, 3), np.int64)
        nodes[..., 2] = np.arange(width)
        for row, trie in zip(nodes, tries, strict=True):
            row[: len(trie.nodes)] = trie.nodes
        ends = [(r * width + end, i) for r, trie in enumerate(tries) for i, end in trie.ends]
        tokens, depths, parents = torch.from_numpy(nodes).to(device).unbind(2)
        last_nodes, indices = torch.tensor(ends, device=device).unbind(1)
        return cls(tokens, depths, parents, last_nodes, indices, int(nodes[..., 1].max()) + 1)

    def compute_paths(self) -> Tensor:
        """[len(ends), max_length]: the nodes of each prompt. All prompts must be equally long."""
        width = self.parents.shape[1]
        nodes = [self.ends]
        for _ in range(self.max_length - 1):
            nodes.append(nodes[-1] // width * width + self.parents.take(nodes[-1]))
        return torch.stack(nodes[::-1], 1)

    def build_attention_mask(self, dtype: torch.dtype) -> Tensor:
        """[R, 1, n, n]: 0 where a node attends to itself or an ancestor, −∞ elsewhere."""
        row_count, width = self.parents.shape
        device = self.parents.device
        mask = torch.full((row_count, width, width), -torch.inf, dtype=dtype, device=device)
        ancestors = torch.arange(width, device=device).expand(row_count, width)
        for _ in range(self.max_length):
            mask.scatter_(2, ancestors[..., None], 0)
            ancestors = self.parents.gather(1, ancestors)
        return mask[:, None]


class _Trie:
    def __init__(self) -> None:
        self.nodes: list[tuple[int, int, int]] = []  # token, depth, parent
        self.ends: list[tuple[int, int]] = []  # prompt, node
        self._path: list[int] = []

    def add(self, index: int, prompt: Prompt, shared_length: int) -> None:
        """Add a prompt whose first `shared_length` tokens equal those of the previous one."""
        del self._path[shared_length:]
        for depth in range(len(self._path), len(prompt)):
            node = len(self.nodes)
            self.nodes.append((prompt[depth], depth, self._path[-1] if depth else node))
            self._path.append(node)
        self.ends.append((index, self._path[-1]))


def pack_prompts(
    prompts: Sequence[Prompt], chunk_nodes: int, device: torch.device
) -> list[PackedPrompts]:
    """Pack `prompts` into chunks of about `chunk_nodes` nodes."""
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    ordered = [prompts[index] for index in order]
    overlaps = list(map(_count_common_prefix, [(), *ordered], ordered, strict=False))
    # Divide the distinct nodes evenly among the rows, to minimise padding.
    node_counts = np.cumsum([len(prompt) - n for prompt, n in zip(ordered, overlaps, strict=True)])
    row_count = math.ceil(node_counts[-1] / NODES_PER_ROW)
    tries = [_Trie() for _ in range(row_count)]
    row_indices = ((node_counts - 1) * row_count // node_counts[-1]).tolist()
    for row, index, prompt, overlap in zip(row_indices, order, ordered, overlaps, strict=True):
        tries[row].add(index, prompt, overlap)
    tries = [trie for trie in tries if trie.nodes]
    step = max(chunk_nodes // NODES_PER_ROW, 1)
    starts = range(0, len(tries), step)
    return [PackedPrompts.from_tries(tries[start : start + step], device) for start in starts]


def _count_common_prefix(first: Prompt, second: Prompt) -> int:
    for index, (a, b) in enumerate(zip(first, second, strict=False)):
        if a != b:
            return index
    return min(len(first), len(second))
