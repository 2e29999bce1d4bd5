import numpy as np

from protorad_schemas.model import Prototypes
from protorad_tasks.classification.ood import compute_avi


def test_avi_is_fraction_of_dataset_dimensions_among_query_dimensions():
    variances = np.array([[9, 8, 0, 0, 0], [0, 8, 9, 0, 0]])
    prototypes = Prototypes(np.zeros((2, 5)), variances, np.zeros((2, 5)), np.zeros(2))
    queries = np.array([[5, 4, 0, 0, 0], [5, 0, 0, 0, 4], [0, 0, 0, 5, 4]])
    assert compute_avi(queries, prototypes, k=2).tolist() == [2 / 3, 1 / 3, 0]
