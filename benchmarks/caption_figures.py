"""The tables and plots of Kumar et al. 2022, from held-out vectors with known labels."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score, roc_curve

from protorad import Finding
from protorad_tasks.classification.conformal import compute_min_sample_size
from protorad_tasks.classification.ood import compute_conformal_p_values
from protorad_tasks.images.caption_check import EncodeTexts
from protorad_tasks.images.caption_scores import CaptionScorer
from protorad_tasks.images.zero_shot import (
    compute_image_scores,
    compute_query_vector,
    score_pairs,
    score_positives,
    select_one_per_patient,
    stack_vectors,
)

ALPHAS = (0.001, 0.01, 0.05, 0.1)
RESAMPLE_COUNT = 100
CALIBRATION_FRACTION = 0.75
STANDARD_ERROR_MARGIN = 4  # wide, because the check makes 32 comparisons
RATE_COLUMNS = ("TPR", "TPR alone", "FPR")


@dataclass(frozen=True)
class Experiment:
    """One model, and the pairs that were held out from its training."""

    title: str
    findings: list[Finding]
    # Columns: `person`, `digest`, both vectors, `finding_count`, and a Boolean per finding.
    held_out: pl.DataFrame
    scorer: CaptionScorer
    encode_texts: EncodeTexts

    def compute_query(self, finding: Finding) -> np.ndarray:
        return compute_query_vector(self.encode_texts(finding.classes["present"]))

    def score_images(self, query_vector: np.ndarray) -> np.ndarray:
        return compute_image_scores(stack_vectors(self.held_out["image_vector"]), query_vector)


def compute_admission_rates(experiment: Experiment) -> pl.DataFrame:
    """Select one image per patient, and resample the calibration and test split repeatedly."""
    pairs = select_one_per_patient(experiment.held_out)
    image_vectors = stack_vectors(pairs["image_vector"])
    queries = {finding.name: experiment.compute_query(finding) for finding in experiment.findings}
    scores = {name: compute_image_scores(image_vectors, query) for name, query in queries.items()}
    has_one_finding = (pairs["finding_count"] == 1).to_numpy()
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(RESAMPLE_COUNT):
        is_test = rng.permutation(pairs.height) >= CALIBRATION_FRACTION * pairs.height
        sample = pairs.filter(~is_test)
        paper_references = {
            "mixed": score_pairs(sample),
            "pure": score_pairs(sample.filter(finding_count=1)),
        }
        for name, query in queries.items():
            references = {"positives": score_positives(sample.filter(name), query)}
            references |= paper_references
            y_true = pairs[name].to_numpy()
            masks = [mask[is_test] for mask in (y_true, y_true & has_one_finding, ~y_true)]
            for (method, reference), alpha in product(references.items(), ALPHAS):
                is_admitted = compute_conformal_p_values(scores[name][is_test], reference) > alpha
                rates = [is_admitted[mask].mean() if mask.any() else None for mask in masks]
                rows.append((method, name, alpha, len(reference), *rates))
    schema = {"calibration": pl.String, "finding": pl.String, "alpha": pl.Float64, "n": pl.Int64}
    return pl.DataFrame(rows, schema | dict.fromkeys(RATE_COLUMNS, pl.Float64), orient="row")


def format_rate_table(rates: pl.DataFrame) -> pl.DataFrame:
    """Return the mean ± standard deviation over the resamples of one calibration method."""
    rows = []
    for (name, alpha), group in rates.group_by("finding", "alpha"):
        sample_size = min(group["n"])
        if sample_size < compute_min_sample_size(alpha):
            cells = [f"too few: {sample_size} of {compute_min_sample_size(alpha)}", "", ""]
        else:
            cells = [f"{c.mean() or 0:.3f} ± {c.std() or 0:.3f}" for c in group[RATE_COLUMNS]]
        rows.append((name, f"{alpha:g}", *cells))
    return pl.DataFrame(sorted(rows), ["finding", "alpha", *RATE_COLUMNS], orient="row")


def check_tpr_bounds(rates: pl.DataFrame) -> pl.DataFrame:
    """Test mean TPR ≥ 1 - alpha within sampling error, wherever the sample supports alpha."""
    tpr = pl.col("TPR")
    alpha = pl.col("alpha")
    standard_error = tpr.std() / tpr.count().sqrt()
    return (
        rates.group_by("calibration", "finding", "alpha", maintain_order=True)
        .agg(tpr.mean(), pl.col("FPR").mean(), pl.col("n").min(), error=standard_error)
        .filter(
            pl.col("n") >= alpha.replace_strict(ALPHAS, [*map(compute_min_sample_size, ALPHAS)])
        )
        .with_columns(holds=tpr + STANDARD_ERROR_MARGIN * pl.col("error") >= 1 - alpha)
    )


def evaluate_captions(experiment: Experiment, extra_captions: dict[str, list[str]]) -> pl.DataFrame:
    """Return s_T and AUROC for each finding's mean caption, captions and `extra_captions`."""
    rows = []
    for finding in experiment.findings:
        y_true = experiment.held_out[finding.name].to_numpy()
        captions = [*finding.classes["present"], *extra_captions.get(finding.name, [])]
        vectors = np.array([experiment.compute_query(finding), *experiment.encode_texts(captions)])
        columns = (
            [None, *captions],
            experiment.scorer.compute_scores(vectors),
            experiment.scorer.compute_p_values(vectors),
            [roc_auc_score(y_true, -experiment.score_images(vector)) for vector in vectors],
        )
        rows += [(finding.name, *row) for row in zip(*columns, strict=True)]
    return pl.DataFrame(rows, ["finding", "caption", "s_T", "p", "AUROC"], orient="row")


def save_figure(experiment: Experiment, caption_metrics: pl.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(11, 8), layout="constrained")
    figure.suptitle(experiment.title)
    (roc_axes, auroc_axes), (image_axes, text_axes) = figure.subplots(2, 2)
    pair_scores = score_pairs(experiment.held_out)
    image_axes.hist(pair_scores, 30, density=True, color="#b4bcc8", label="paired text")
    text_axes.hist(experiment.scorer.held_out_scores, 30, color="#b4bcc8")
    roc_axes.plot([0, 1], [0, 1], ":", color="grey")
    for index, finding in enumerate(experiment.findings):
        metrics = caption_metrics.filter(finding=finding.name)
        color = f"C{index}"
        scores = experiment.score_images(experiment.compute_query(finding))
        y_true = experiment.held_out[finding.name].to_numpy()
        label = f"{finding.name}: {metrics['AUROC'][0]:.2f}"
        roc_axes.plot(*roc_curve(y_true, -scores)[:2], color, label=label)
        auroc_axes.plot(metrics["s_T"], metrics["AUROC"], f"{color}o")
        image_axes.hist(scores[y_true], 30, density=True, histtype="step", color=color)
        text_axes.axvline(metrics["s_T"][0], color=color)
    roc_axes.set(title="ROC curves", xlabel="False positive rate", ylabel="True positive rate")
    auroc_axes.set(title="Each caption", xlabel="s_T", ylabel="AUROC")
    image_axes.set(title="Positives against captions, and pairs", xlabel="s_I", ylabel="Density")
    text_axes.set(title="Mean captions among held-out texts", xlabel="s_T", ylabel="Texts")
    roc_axes.legend()
    image_axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
