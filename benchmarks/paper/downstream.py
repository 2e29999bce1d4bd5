"""The radiology tasks: the paper's four on written/, and the findings of lumbar/ and openi/."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

import protorad
from protorad_schemas.encoder import Passage
from protorad_tasks.classification.fitting import extract_example_segments
from protorad_tasks.embedding.loading import load_encoder
from protorad_tasks.segments.tagger import SegmentTagger
from protorad_tasks.segments.terms import find_mentions

from benchmarks.labelled_sets import load_labelled_set, split_in_half
from benchmarks.paper.runs import get_cache_path, load_or_compute
from benchmarks.paper.scoring import FewShotTask, Metric, embed_tasks

SHOT_COUNT = 16
DRAW_COUNT = 5
_COLUMN_BY_FINDING = {
    "severe_foraminal_stenosis": "Foraminal",
    "acl_acute_tear": "Acute ACL",
    "acl_complete_tear": "Complete ACL",
    "lung_nodule_risk": "Lung",
}
_COLUMNS = [*_COLUMN_BY_FINDING.values(), "lumbar", "openi"]

type SplitMasks = tuple[np.ndarray, np.ndarray]  # is_support, is_test


def load_radiology_tasks(
    data_directory: Path,
    datasets: Sequence[str] = ("written", "lumbar", "openi"),
    tagger: SegmentTagger | None = None,
) -> list[FewShotTask]:
    """Each task has a row per true label, then a row per caption, with a null `report_id`."""
    tasks = []
    for dataset in datasets:
        reports, truth = load_labelled_set(data_directory, dataset)
        truth = truth.join(protorad.deidentify(reports), on="report_id", maintain_order="left")
        for (name,), examples in truth.sort("finding").group_by("finding", maintain_order=True):
            finding = protorad.Finding.load(name).with_default_captions()
            examples = examples.with_columns(pl.col("segment").fill_null(finding.segment_names[0]))
            rows = extract_example_segments(examples, finding, tagger)
            rows = rows.hstack(examples.select("report_id", "label"))
            caption_rows = pl.DataFrame(_list_caption_rows(finding), rows.schema, orient="row")
            column = pl.lit(_COLUMN_BY_FINDING.get(name, dataset))
            rows = pl.concat([rows, caption_rows]).with_columns(column=column)
            tasks.append(FewShotTask(finding, rows))
    return tasks


def _list_caption_rows(finding: protorad.Finding) -> list[tuple]:
    return [
        (text, [p._asdict() for p in find_mentions(text, finding) or [Passage(text)]], None, label)
        for label, captions in finding.classes.items()
        for text in captions
    ]


def iter_splits(
    task: FewShotTask, split_seed: int, draw_seeds: Iterable[int], shot_count: int = SHOT_COUNT
) -> Iterator[SplitMasks]:
    """Test on half of the reports. The support is the captions and a draw from the other half."""
    report_ids = task.rows["report_id"]
    _, test_reports = split_in_half(report_ids.drop_nulls().unique().sort().to_frame(), split_seed)
    is_caption = report_ids.is_null().to_numpy()
    is_test = report_ids.is_in(test_reports["report_id"].implode()).fill_null(False).to_numpy()
    is_candidate = ~is_caption & ~is_test & (task.rows["text"] != "").to_numpy()
    for seed in draw_seeds:
        rng = np.random.default_rng(seed)
        is_support = is_caption.copy()
        for class_index in range(len(task.finding.classes)):
            candidates = np.flatnonzero(is_candidate & (task.labels == class_index))
            is_support[rng.permutation(candidates)[:shot_count]] = True
        yield is_support, is_test


def draw_split(task: FewShotTask, seed: int) -> SplitMasks:
    return next(iter_splits(task, seed, [seed]))


def compute_test_f1(task: FewShotTask, predicted: np.ndarray, is_test: np.ndarray) -> float:
    # Not scikit-learn's f1_score: it takes 1.8 ms against 8 µs, for 1,050 calls per finding.
    y_true = task.labels[is_test] != task.negative_class_index
    y_pred = predicted[is_test] != task.negative_class_index
    denominator = y_true.sum() + y_pred.sum()
    return 2 * (y_true & y_pred).sum() / denominator if denominator else np.nan


def average_by_column(tasks: Sequence[FewShotTask], scores: Sequence) -> dict[str, float]:
    """Return each table column's mean over its findings and draws, and the mean of the columns."""
    columns = np.array([task.rows["column"][0] for task in tasks])
    means = {c: np.nanmean(np.array(scores)[columns == c]) for c in _COLUMNS if c in columns}
    return means | {"Mean": np.mean(list(means.values()))}


def compute_f1_by_split(
    task: FewShotTask, embeddings: pl.DataFrame, metric: Metric, splits: Iterable[SplitMasks]
) -> list[float]:
    bags = task.build_bags(embeddings, metric)
    return [
        compute_test_f1(task, task.predict_classes(bags, is_support, metric), is_test)
        for is_support, is_test in splits
    ]


def evaluate_encoder(
    tasks: Sequence[FewShotTask], encoder_name: str | None, metric: Metric
) -> dict[str, float]:
    def compute_scores() -> list[list[float]]:
        embeddings = embed_tasks(tasks, encoder_name)
        seeds = range(DRAW_COUNT)
        return [
            compute_f1_by_split(task, embeddings, metric, (draw_split(task, s) for s in seeds))
            for task in tasks
        ]

    encoder_key = encoder_name or load_encoder().identity
    path = get_cache_path("f1", tasks, encoder_key, metric, SHOT_COUNT, DRAW_COUNT)
    return average_by_column(tasks, load_or_compute(path, compute_scores))
