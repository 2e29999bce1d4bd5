"""Calibrate a finding's captions on a sample of images, and describe the resulting guarantee."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from protorad_schemas.errors import InputError
from protorad_schemas.finding import Finding
from protorad_schemas.images import ImageSettings
from protorad_schemas.model import Model
from protorad_tasks.classification.conformal import compute_min_sample_size
from protorad_tasks.images.report_labels import ReportLabeller
from protorad_tasks.images.zero_shot import (
    ZeroShotClassifier,
    compute_query_vector,
    score_pairs,
    score_positives,
    stack_vectors,
)

if TYPE_CHECKING:
    from protorad_tasks.images.dual_encoder import DualEncoder


def list_uncaptioned_classes(finding: Finding) -> list[str]:
    """Return the positive classes that have no caption."""
    classes = finding.classes
    return [name for name in classes if not classes[name] and name != finding.when_unmentioned]


def require_captions(finding: Finding) -> None:
    if class_names := list_uncaptioned_classes(finding):
        raise InputError(
            f"The class `{class_names[0]}` of {finding.name} has no caption, so no image can be "
            "matched to it. Add one under `classes`."
        )


def calibrate_captions(
    finding: Finding,
    encoder: DualEncoder,
    sample: pl.DataFrame,
    report_labeller: ReportLabeller,
    settings: ImageSettings,
) -> ZeroShotClassifier:
    """`sample` has the columns of PAIRS and a nullable `label`."""
    captions = finding.with_default_captions().classes
    queries = {
        name: compute_query_vector(encoder.encode_texts(captions[name]))
        for name in finding.class_names
    }
    classes = [name for name in queries if name != finding.when_unmentioned]
    if settings.calibration == "positives":
        sample = sample.with_columns(label=report_labeller.fill_missing_labels(sample, finding))
        scores = {
            name: score_positives(sample.filter(label=name), queries[name]) for name in classes
        }
    else:
        if settings.calibration == "pure":
            sample = sample.filter(report_labeller.count_positive_findings(sample, finding) == 1)
        scores = dict.fromkeys(classes, score_pairs(sample))
    return ZeroShotClassifier(finding, queries, scores, settings.calibration, settings.alpha)


def explain_missing_guarantee(classifier: ZeroShotClassifier) -> str | None:
    """Return None if the labels are guaranteed."""
    alpha = classifier.alpha
    if not classifier.supports_alpha:
        unit = "positive patients" if classifier.method == "positives" else "pairs"
        fallback = (
            f"Images are admitted at alpha {classifier.effective_alpha:.2g} instead"
            if classifier.sample_size
            else "Each image gets the class with the nearest captions"
        )
        return (
            f"No guarantee: alpha {alpha:g} needs {compute_min_sample_size(alpha):,} {unit} for "
            f"calibration, and there are {classifier.sample_size:,}. {fallback}. "
            "Add labelled images to `examples`."
        )
    if classifier.method != "positives":
        return (
            f"No guarantee: the {classifier.method} calibration ranks captions among reports "
            f"({classifier.sample_size:,} pairs), so its false negative rate can far exceed "
            f"{100 * alpha:g}%."
        )
    return None


def describe_guarantee(
    classifier: ZeroShotClassifier, sample: pl.DataFrame, report_labeller: ReportLabeller
) -> Iterator[str]:
    if reason := explain_missing_guarantee(classifier):
        yield reason
        return
    yield (
        f"Calibrated on {classifier.sample_size:,} positive patients: on average at least "
        f"{100 * (1 - classifier.alpha):g}% of positives from the same distribution are admitted. "
        "False positives are not bounded."
    )
    if sample["label"].null_count():
        yield "Positives were model-labelled from reports, and the bound applies to those labels."
        yield _describe_label_noise(classifier, report_labeller.get_model(classifier.finding))


def describe_test_rates(
    classifier: ZeroShotClassifier, test_pairs: pl.DataFrame, report_labeller: ReportLabeller
) -> Iterator[str]:
    """Report both TPR and FPR, because an uninformative model also meets the TPR bound."""
    finding = classifier.finding
    report_labels = report_labeller.label_pairs(test_pairs, [finding]).to_series()
    y_true = (report_labels != finding.when_unmentioned).to_numpy()
    if y_true.all() or not y_true.any():
        return
    labels = classifier.label_vectors(stack_vectors(test_pairs["image_vector"]), test_pairs["row"])
    predicted = (labels["label"] != finding.when_unmentioned).to_numpy()
    yield (
        f"On the test pairs, labelled from their reports, it admits {predicted[y_true].mean():.0%} "
        f"of {y_true.sum():,} positives and {predicted[~y_true].mean():.0%} of "
        f"{(~y_true).sum():,} negatives."
    )


def compute_worst_case_tpr(alpha: float, precision: float, recall: float) -> float:
    """Return the lower bound on TPR when calibration labels have this precision and recall.

    In the worst case every rejected image is a true positive, and every true positive that the
    report model missed is rejected.
    """
    return recall * max(0.0, 1 - alpha / precision) if precision else 0.0


def _describe_label_noise(classifier: ZeroShotClassifier, report_model: Model) -> str:
    bounds = []
    for class_name in classifier.reference_scores:
        quality = report_model.metadata.quality[class_name]
        if quality.precision is None or quality.recall is None:
            return "Fit the finding with examples to estimate their error rate."
        bounds.append(compute_worst_case_tpr(classifier.alpha, quality.precision, quality.recall))
    return (
        "With the report model's cross-validated precision and recall, it falls to "
        f"{min(bounds):.0%} in the worst case."
    )
