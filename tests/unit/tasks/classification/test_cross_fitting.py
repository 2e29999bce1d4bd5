import numpy as np
import polars as pl

from protorad_schemas.model import ClassMetrics
from protorad_tasks.classification.cross_fitting import (
    assign_folds,
    assign_groups,
    compute_class_metrics,
)


def test_examples_are_grouped_by_patient_or_else_report():
    examples = pl.DataFrame({"patient": ["p", None, "p", None, None], "report_id": list("abcbd")})
    assert assign_groups(examples).tolist() == [0, 1, 0, 1, 4]


def test_rows_of_one_group_share_fold():
    folds = assign_folds(labels=np.arange(60) % 2, groups=np.arange(60) // 3)
    assert (folds.reshape(20, 3) == folds[::3, None]).all()


def test_rare_class_is_spread_over_folds():
    is_rare = np.arange(50) % 10 == 0
    folds = assign_folds(labels=is_rare.astype(int), groups=np.arange(50))
    assert len(set(folds[is_rare])) == is_rare.sum()


def test_undefined_metrics_are_none():
    metrics = compute_class_metrics(pl.Series(list("aab")), pl.Series(list("aac")), list("abc"))
    assert metrics == {
        "a": ClassMetrics(examples=2, precision=1, recall=1, f1=1),
        "b": ClassMetrics(examples=1, precision=None, recall=0, f1=0),
        "c": ClassMetrics(examples=0, precision=0, recall=None, f1=None),
    }
