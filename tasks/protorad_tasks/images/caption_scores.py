"""The caption score s_T: a caption's mean cosine distance to its nearest reference texts."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from protorad_tasks.classification.neighbors import find_nearest_neighbors
from protorad_tasks.classification.ood import compute_conformal_p_values

_MAX_NEIGHBOUR_COUNT = 500
# In a small corpus, 500 neighbours would measure the distance to its centroid.
_TEXTS_PER_NEIGHBOUR = 50
_MAX_HELD_OUT_COUNT = 5000


@dataclass(frozen=True)
class CaptionScorer:
    vectors: np.ndarray  # a unit vector per reference text
    k: int
    held_out_scores: np.ndarray

    @classmethod
    def from_vectors(
        cls, vectors: np.ndarray, held_out_vectors: np.ndarray | None = None, k: int | None = None
    ) -> Self:
        """Without `held_out_vectors`, use leave-one-out scores, which can only raise a p-value."""
        default_k = min(_MAX_NEIGHBOUR_COUNT, math.ceil(len(vectors) / _TEXTS_PER_NEIGHBOUR))
        self_match_count = int(held_out_vectors is None)
        k = min(k or default_k, len(vectors) - self_match_count)
        queries = vectors if held_out_vectors is None else held_out_vectors
        indices = np.random.default_rng(0).permutation(len(queries))[:_MAX_HELD_OUT_COUNT]
        distances, _ = find_nearest_neighbors(queries[indices], vectors, k + self_match_count)
        return cls(vectors, k, _average_distances(distances[:, self_match_count:]))

    def compute_scores(self, queries: np.ndarray) -> np.ndarray:
        return _average_distances(find_nearest_neighbors(queries, self.vectors, self.k)[0])

    def compute_p_values(self, queries: np.ndarray) -> np.ndarray:
        """A p-value is at most alpha where the score exceeds the 1 - alpha held-out quantile."""
        return compute_conformal_p_values(self.compute_scores(queries), self.held_out_scores)


def _average_distances(distances: np.ndarray) -> np.ndarray:
    return distances.mean(1).round(5)  # rounded so that identical texts tie
