"""Exact nearest-neighbour search by cosine distance."""

import numpy as np

_MAX_CHUNK_ELEMENT_COUNT = 4_000_000


def find_nearest_neighbors(
    queries: np.ndarray, vectors: np.ndarray, k: int, groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosine distances and indices of each query's `k` nearest vectors, nearest first.

    Rows must have unit length, and `k` is capped at `len(vectors)`. With `groups`, `queries` must
    be `vectors`, and two rows of the same group are at the maximum distance, 2.
    """
    # scikit-learn's NearestNeighbors cannot exclude groups, takes 128 ms against 78 ms for 5,000
    # queries and 300 vectors, and would add a 0.8 s import to every nightly run and worker.
    k = min(k, len(vectors))
    distances = np.empty((len(queries), k))
    indices = np.empty((len(queries), k), np.intp)
    chunk_size = max(1, _MAX_CHUNK_ELEMENT_COUNT // max(1, len(vectors)))
    for start in range(0, len(queries), chunk_size):
        rows = slice(start, start + chunk_size)
        chunk = 1 - queries[rows] @ vectors.T
        if groups is not None:
            chunk[groups[rows, None] == groups] = 2
        nearest = chunk.argmin(1)[:, None] if k == 1 else np.argpartition(chunk, k - 1)[:, :k]
        order = np.lexsort((nearest, np.take_along_axis(chunk, nearest, 1)))
        indices[rows] = np.take_along_axis(nearest, order, 1)
        distances[rows] = np.take_along_axis(chunk, indices[rows], 1)
    return distances.clip(0), indices
