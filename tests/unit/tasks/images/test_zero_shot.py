import numpy as np
import polars as pl
import pytest

from protorad_schemas.finding import Finding
from protorad_tasks.images.calibration import compute_worst_case_tpr, explain_missing_guarantee
from protorad_tasks.images.zero_shot import ZeroShotClassifier, compute_image_scores

from support.images import sample_unit_vectors

FINDING = Finding.load("cardiomegaly")


def make_classifier(positive_vectors, alpha, method="positives"):
    query_vectors = dict(zip(("present", "absent"), np.eye(8), strict=False))
    reference_scores = {"present": compute_image_scores(positive_vectors, query_vectors["present"])}
    return ZeroShotClassifier(FINDING, query_vectors, reference_scores, method, alpha)


@pytest.mark.parametrize(("sample_size", "alpha"), [(19, 0.05), (50, 0.1), (200, 0.01)])
def test_positives_calibration_has_false_negative_rate_alpha(sample_size, alpha):
    rng = np.random.default_rng(0)
    trial_count = 300
    false_negative_rates = []
    for _ in range(trial_count):
        vectors = sample_unit_vectors(rng, (sample_size + 50, 8), offset=2)
        classifier = make_classifier(vectors[:sample_size], alpha)
        labels = classifier.label_vectors(vectors[sample_size:], pl.Series(range(50)))
        false_negative_rates.append((labels["label"] == "absent").mean())
    standard_error = np.std(false_negative_rates) / trial_count**0.5
    assert labels["guaranteed"].all()
    assert 0.7 * alpha < np.mean(false_negative_rates) <= alpha + 3 * standard_error


@pytest.mark.parametrize(
    ("sample_size", "method", "expected_reason"),
    [(8, "positives", "needs 19"), (50, "mixed", "mixed calibration")],
)
def test_small_sample_or_mixed_calibration_has_no_guarantee(sample_size, method, expected_reason):
    vectors = sample_unit_vectors(np.random.default_rng(0), (sample_size, 8))
    classifier = make_classifier(vectors, 0.05, method)
    assert expected_reason in explain_missing_guarantee(classifier)
    assert not classifier.label_vectors(vectors, pl.Series(range(sample_size)))["guaranteed"].any()


def test_tpr_bound_under_label_noise_is_the_worst_case():
    # Of 100 labelled positives, 80 are true and include all 5 rejected images. The report model
    # missed another 20 true positives.
    assert compute_worst_case_tpr(0.05, precision=0.8, recall=0.8) == pytest.approx(75 / 100)
