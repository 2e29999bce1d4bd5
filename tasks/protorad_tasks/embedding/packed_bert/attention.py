"""Self-attention within each sequence of a packed batch."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from protorad_tasks.embedding.device import copy_to_device

# Maps projections of shape (row, 3, head, channel), with pre-scaled queries, to a context per row.
type Attention = Callable[[Tensor], Tensor]
# Takes the sequence lengths, the padded row count and the device. Runs once for all layers.
type AttentionPlanner = Callable[[np.ndarray, int, torch.device], Attention]

# Up to this size torch.bmm uses another kernel, which would make rounding depend on the batch.
_SMALL_BMM_SIZE = 16**3
# A softmax denominator in this range has neither overflowed nor lost its terms to underflow.
_SAFE_DENOMINATOR_RANGE = 1e-25, 1e25


def plan_padded(lengths: np.ndarray, row_count: int, device: torch.device) -> Attention:
    """Use one masked call for all sequences. On a GPU, kernel launches cost more than padding."""
    columns = np.arange(lengths.max())
    is_token = columns < lengths[:, None]
    starts = lengths.cumsum() - lengths
    pad_indices = copy_to_device((starts[:, None] + columns) * is_token, device)
    token_indices = np.pad(np.flatnonzero(is_token), (0, row_count - lengths.sum()))
    unpad_indices = copy_to_device(token_indices, device)
    mask = copy_to_device(is_token[:, None, None], device)

    def apply_attention(projections: Tensor) -> Tensor:
        padded = projections.index_select(0, pad_indices.flatten()).unflatten(0, pad_indices.shape)
        query, key, value = padded.permute(2, 0, 3, 1, 4)
        context = scaled_dot_product_attention(query, key, value, mask, scale=1)
        return context.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, unpad_indices)

    return apply_attention


def _plan_by_length(
    kernel: Callable[[Tensor], Tensor], lengths: np.ndarray, row_count: int, _: torch.device
) -> Attention:
    """Call `kernel` once per length: no mask is needed, and rounding is batch-invariant."""
    shapes = [(len(list(group)), length) for length, group in groupby(lengths.tolist())]

    def apply_attention(projections: Tensor) -> Tensor:
        context = projections.new_empty(row_count, *projections.shape[2:])
        start = 0
        for shape in shapes:
            rows = slice(start, start + shape[0] * shape[1])
            context[rows].unflatten(0, shape).copy_(kernel(projections[rows].unflatten(0, shape)))
            start = rows.stop
        context[start:] = 0
        return context.flatten(1)

    return apply_attention


def _attend_fused(projections: Tensor) -> Tensor:
    query, key, value = projections.permute(2, 0, 3, 1, 4)
    return scaled_dot_product_attention(query, key, value, scale=1).transpose(1, 2)


def _attend_bmm(projections: Tensor) -> Tensor:
    """For bf16 on a CPU, where torch's fused kernel and its softmax are slow."""
    sequence_count, length, _, head_count, head_size = projections.shape
    if head_count * length * length * head_size <= _SMALL_BMM_SIZE:
        return _attend_fused(projections)
    query, key, value = projections.permute(2, 0, 3, 1, 4).contiguous().flatten(1, 2)
    # bf16 has the exponent range of fp32, so subtracting each row's maximum is rarely necessary.
    weights = torch.bmm(query, key.mT).exp_()
    denominators = weights.sum(2, keepdim=True).float()
    clamped = denominators.clamp(*_SAFE_DENOMINATOR_RANGE)
    if not torch.equal(denominators, clamped):
        is_unsafe = (denominators != clamped)[..., 0]
        weights[is_unsafe] = torch.bmm(query, key.mT)[is_unsafe].softmax(1)
        denominators[is_unsafe] = 1
    context = torch.bmm(weights, value).div_(denominators)
    return context.view(sequence_count, head_count, length, head_size).transpose(1, 2)


plan_fused: AttentionPlanner = partial(_plan_by_length, _attend_fused)
plan_bmm: AttentionPlanner = partial(_plan_by_length, _attend_bmm)
