import numpy as np
import pytest

from protorad_tasks.images.caption_scores import CaptionScorer

from support.images import sample_unit_vectors


@pytest.fixture(scope="module", params=["leave-one-out", "held-out set"])
def trials(request):
    """Scorers, each with new vectors from the distribution of its reference texts."""
    rng = np.random.default_rng(0)
    results = []
    for _ in range(30):
        vectors = sample_unit_vectors(rng, (700, 16), offset=5)
        held_out_vectors = vectors[300:500] if request.param == "held-out set" else None
        results.append((CaptionScorer.from_vectors(vectors[:300], held_out_vectors), vectors[500:]))
    return results


def test_in_distribution_texts_are_flagged_at_rate_alpha(trials):
    is_flagged = [scorer.compute_p_values(vectors) <= 0.05 for scorer, vectors in trials]
    assert 0.03 < np.mean(is_flagged) < 0.06


def test_out_of_distribution_texts_are_all_flagged(trials):
    assert all((scorer.compute_p_values(-vectors) <= 0.05).all() for scorer, vectors in trials)
