import numpy as np
import pytest
from scipy.spatial.distance import cdist

from protorad_tasks.classification import neighbors
from protorad_tasks.classification.neighbors import find_nearest_neighbors


@pytest.mark.parametrize("k", [1, 3, 100])
def test_chunked_search_matches_full_sort(monkeypatch, k):
    monkeypatch.setattr(neighbors, "_MAX_CHUNK_ELEMENT_COUNT", 50)
    rows = np.random.default_rng(0).normal(size=(27, 4))
    queries, vectors = np.split(rows / np.linalg.norm(rows, axis=1, keepdims=True), [7])
    expected = cdist(queries, vectors, "cosine")
    distances, indices = find_nearest_neighbors(queries, vectors, k)
    np.testing.assert_array_equal(indices, expected.argsort()[:, :k])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :k])


def test_rows_of_same_group_are_excluded():
    vectors = np.array([[1.0, 0], [1, 0], [0, 1]])
    _, indices = find_nearest_neighbors(vectors, vectors, 1, groups=np.array([0, 0, 1]))
    assert indices[:, 0].tolist() == [2, 2, 0]


def test_no_vectors_give_no_neighbors():
    _, indices = find_nearest_neighbors(np.ones((1, 1)), np.empty((0, 1)), 5)
    assert indices.shape == (1, 0)
