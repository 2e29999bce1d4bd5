"""Print the results of the `captions` commands."""

from collections.abc import Iterator
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from protorad.cli.console import print_message, print_output, print_table, print_warning
from protorad_tasks.classification.conformal import compute_min_sample_size
from protorad_tasks.images.caption_check import OUTLIER_VERDICT, UNDETERMINED_VERDICT, CaptionCheck
from protorad_tasks.images.model_card import count_split_sizes

if TYPE_CHECKING:
    from protorad_tasks.artifacts.image_training import ImageTrainingJob

_BIN_COUNT = 12
_MAX_BAR_LENGTH = 40
_MAX_SENTENCE_LENGTH = 160
_MAX_LISTED_ROW_COUNT = 8
_MIN_USEFUL_AUROC = 0.6


def print_caption_check(check: CaptionCheck) -> None:
    captions = check.captions.with_row_index("number", 1)
    table = captions.select(
        pl.col("number", "class"),
        pl.col("caption").fill_null("(class mean)"),
        "verdict",
        _format_decimals("score", "p_value"),
        *(["auroc"] if check.roc_curves else []),
    )
    header = ("", "class", "caption", "verdict", "s_T", "p", "AUROC")[: table.width]
    print_table(header, table.rows(), text_column_count=4)
    scorer = check.scorer
    print_output(
        f"\ns_T of {len(scorer.held_out_scores):,} held-out texts, over the nearest {scorer.k:,} "
        f"of {len(scorer.vectors):,} texts:"
    )
    for line in _format_histogram(scorer.held_out_scores, captions["score"].to_numpy()):
        print_output(line)
    print_output("\nSimilar sentences in the reports:")
    for number, sentences in captions["number", "near_wordings"].rows():
        for index, sentence in enumerate(sentences):
            print_output(f"{'' if index else number:>3}  {shorten(sentence, _MAX_SENTENCE_LENGTH)}")
    for message in _summarize_verdicts(check, captions.drop_nulls("caption").rows(named=True)):
        print_message(message)


def print_training_pairs(job: ImageTrainingJob) -> None:
    print_table(("split", "pairs", "patients"), count_split_sizes(job.pairs))
    for problem, rows in job.skipped_rows.group_by("problem", maintain_order=True).all().rows():
        listed = ", ".join(map(str, rows[:_MAX_LISTED_ROW_COUNT]))
        listed += " and more" if len(rows) > _MAX_LISTED_ROW_COUNT else ""
        print_warning(f"Skipped {len(rows):,} (row {listed}): {problem}.")
    if not job.has_patient_ids:
        print_warning(
            "There is no `patient_id` column, so a patient's images can be in several splits, "
            "which makes the calibrated threshold too strict."
        )


def print_image_labels(labels: pl.DataFrame) -> None:
    figures = _format_decimals("score", "p_value")
    rows = labels.select("image", "finding", "label", figures, "problem").rows()
    print_table(("image", "finding", "label", "s_I", "p", "problem"), rows, text_column_count=3)


def _format_decimals(*columns: str) -> pl.Expr:
    return pl.col(*columns).map_elements("{:.3f}".format, pl.String)


def _format_histogram(held_out_scores: np.ndarray, caption_scores: np.ndarray) -> Iterator[str]:
    edges = np.histogram_bin_edges(np.concatenate([held_out_scores, caption_scores]), _BIN_COUNT)
    counts, _ = np.histogram(held_out_scores, edges)
    caption_bins = np.digitize(caption_scores, edges[1:-1])
    for index, count in enumerate(counts):
        bar = "#" * int(np.ceil(_MAX_BAR_LENGTH * count / counts.max()))
        numbers = ", ".join(map(str, np.flatnonzero(caption_bins == index) + 1))
        marker = f"<- {numbers}" if numbers else ""
        yield f"{edges[index]:5.2f} {count:>6,} {bar:<{_MAX_BAR_LENGTH}} {marker}".rstrip()


def _summarize_verdicts(check: CaptionCheck, rows: list[dict[str, Any]]) -> Iterator[str]:
    if rows[0]["verdict"] == UNDETERMINED_VERDICT:
        yield (
            f"No verdict: alpha {check.alpha:g} needs {compute_min_sample_size(check.alpha)} "
            f"held-out texts, and there are {len(check.scorer.held_out_scores)}. "
            "Add reports, or raise --alpha."
        )
    elif outliers := [str(row["number"]) for row in rows if row["verdict"] == OUTLIER_VERDICT]:
        yield (
            f"Outliers, which the model may encode poorly: caption {', '.join(outliers)}. "
            "Use a similar sentence that has the same meaning."
        )
    else:
        yield "No caption is an outlier."
    scored_rows = [row for row in rows if row.get("auroc") is not None]
    if numbers := [str(row["number"]) for row in scored_rows if row["auroc"] < _MIN_USEFUL_AUROC]:
        yield f"AUROC is below {_MIN_USEFUL_AUROC}, close to chance: caption {', '.join(numbers)}."
