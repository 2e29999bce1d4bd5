"""Length bucketing: a sequence's padded width depends on its length, never on its batch."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched

import numpy as np


def bucket_by_length[T](
    items: Iterable[T], get_width: Callable[[T], int], get_batch_size: Callable[[int], int]
) -> Iterator[list[T]]:
    """Yield batches of at most `get_batch_size(width)` items that have the same padded width."""
    buckets = defaultdict(list)
    for item in items:
        buckets[get_width(item)].append(item)
    for width, bucket in buckets.items():
        yield from map(list, batched(bucket, get_batch_size(width)))


def pad_token_ids(
    sequences: Sequence[list[int]], width: int, pad_token_id: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the right-padded token IDs and the Boolean attention mask."""
    token_ids = np.array([ids + [pad_token_id] * (width - len(ids)) for ids in sequences])
    return token_ids, np.arange(width) < np.array([len(ids) for ids in sequences])[:, None]
