from math import nan

import polars as pl
import pytest

from protorad_schemas.tables import OOD_SCORES, ROUTES, SCORES


def list_violated_rules(table, row):
    results = pl.DataFrame([row], table.schema).select(**table.rules).row(0, named=True)
    return [description for description, is_satisfied in results.items() if not is_satisfied]


@pytest.mark.parametrize(
    ("table", "row", "expected_rules"),
    [
        (SCORES, {"probabilities": [0.3, 0.7], "distances": [-0.1, 2.0]}, []),
        (SCORES, {"probabilities": [0.0, 1.0], "distances": None}, []),
        (SCORES, {"probabilities": [0.3, 0.6]}, ["probabilities sum to 1"]),
        (SCORES, {"probabilities": [1.0, nan]}, ["probabilities sum to 1"]),
        (SCORES, {"probabilities": [-0.5, 1.5]}, ["probabilities are not negative"]),
        (SCORES, {"probabilities": [0.5, 0.5], "distances": [1.0, nan]}, ["distances are finite"]),
        (SCORES, {"probabilities": [0.5, 0.5], "distances": [1.0]}, ["each class has a distance"]),
        (OOD_SCORES, {"ood_p_value": None}, []),
        (OOD_SCORES, {"ood_p_value": 0.0}, ["ood_p_value is positive"]),
        (ROUTES, {"body_parts": []}, []),
        (ROUTES, {"body_parts": ["chest", None]}, ["body_parts has no null"]),
    ],
)
def test_rules_flag_only_invalid_rows(table, row, expected_rules):
    assert list_violated_rules(table, row) == expected_rules
