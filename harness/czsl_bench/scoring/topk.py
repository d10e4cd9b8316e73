"""Row-wise top-k selection at close to memory bandwidth."""

from math import isqrt

import torch
from torch import Tensor


def select_top_columns(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return top values and columns [B, min(k, n)] of `scores` [B, n].

    NaN ranks first, and ties go to the lower column. A maximum is several times faster without
    its index, so this takes the maximum of each chunk of columns, and looks for indices only in
    the k best chunks, which must contain the k best scores.
    """
    row_count, width = scores.shape
    # k > 1 takes two sorts, whose total cost is lowest when they are equally long.
    chunk_size = 256 if k == 1 else isqrt(width // k) + 1
    if width <= 8 * k * chunk_size:
        return _select_top_stable(scores, k)
    chunked_width = width - width % chunk_size
    chunks = scores[:, :chunked_width].unflatten(1, (-1, chunk_size))
    best_chunks = _select_top_stable(chunks.amax(2), k)[1].sort().values  # [B, k]
    selected = chunks.gather(1, best_chunks[..., None].expand(row_count, k, chunk_size)).flatten(1)
    values, indices = _select_top_stable(torch.cat([selected, scores[:, chunked_width:]], 1), k)
    starts = torch.nn.functional.pad(best_chunks * chunk_size, (0, 1), value=chunked_width)
    return values, starts.gather(1, indices // chunk_size) + indices % chunk_size


def _select_top_stable(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    if k == 1:
        return scores.max(1, keepdim=True)
    values, columns = scores.sort(dim=1, descending=True, stable=True)  # `topk` is not stable.
    return values[:, :k].clone(), columns[:, :k].clone()  # A view would keep all n alive.
