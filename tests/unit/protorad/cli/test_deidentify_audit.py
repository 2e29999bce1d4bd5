"""`deidentify --audit`, `--import-audit` and `--surrogates`."""

import numpy as np
import polars as pl
import pytest
import yaml

from protorad.services.deidentification_audit import compute_recall_interval
from protorad_tasks.classification.conformal import INTERVAL_LEVEL

from support import make_reports

ORIGINAL = "Dr. Ng saw Zed on 3/4/21. Baker cyst."
MASKED = "Dr. [NAME] saw Zed on [DATE]. [NAME] cyst."


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_reports(*["Seen by Dr. Thistlewood. No effusion."] * 9).write_csv("in.csv")


def import_audit(cli, missed, erased="Baker"):
    sheet = pl.DataFrame({"missed": missed}, schema={"missed": pl.String})
    columns = {"original": ORIGINAL, "masked": MASKED, "erased": erased}
    sheet.with_columns(**{k: pl.lit(v) for k, v in columns.items()}).write_csv("audit.csv")
    return cli("deidentify", "audit.csv", "--import-audit")


def test_sheet_has_the_requested_number_of_reports(cli):
    assert cli("deidentify", "in.csv", "audit.csv", "--audit", 4).code == 0
    row = {"original": "Seen by Dr. Thistlewood. No effusion.", "missed": None, "erased": None}
    row["masked"] = "Seen by Dr. [NAME]. No effusion."
    assert pl.read_csv("audit.csv").to_dicts() == [row] * 4


def test_sheet_is_never_overwritten(cli):
    cli("deidentify", "in.csv", "audit.xlsx", "--audit", 4)
    assert "OUT exists" in cli("deidentify", "in.csv", "audit.xlsx", "--audit", 4).err


def test_sheet_cannot_be_written_to_the_lake(cli):
    cli("init", "work")
    result = cli("-w", "work", "deidentify", "in.csv", "work/lake/audit.csv", "--audit", 4)
    assert "inside the lake" in result.err


def test_import_prints_recall_without_the_wrong_masks(cli):
    output = import_audit(cli, ["Zed", "none"]).out
    assert "Recall 0.800" in output
    assert "1 of 5 identifiers missed in 2 reports" in output


def test_import_suggests_valid_settings(cli):
    settings = yaml.safe_load(import_audit(cli, ["Zed"]).out.split("recur:")[1])
    assert settings == {"deidentification": {"deny": ["Zed"], "allow": ["Baker"]}}


def test_rows_below_a_blank_one_are_not_counted(cli):
    result = import_audit(cli, ["none", None, "Zed"])
    assert "0 of 2 identifiers missed in 1 reports" in result.out
    assert "2 rows" in result.err


def test_entry_that_is_not_in_the_text_is_rejected_by_row(cli):
    result = import_audit(cli, ["none", "Zedd"])
    assert result.code == 1
    assert "row 3" in result.err


@pytest.mark.parametrize("miss_rate", [0.005, 0.03, 0.15])
@pytest.mark.parametrize("cluster_size", [1, 3])
def test_interval_has_nominal_coverage_when_misses_cluster(miss_rate, cluster_size):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        distinct_counts = rng.poisson(4, 100)
        missed = rng.binomial(distinct_counts, miss_rate) * cluster_size
        lower, upper = compute_recall_interval(missed, distinct_counts * cluster_size)
        covered.append(lower <= 1 - miss_rate <= upper)
    assert np.mean(covered) >= INTERVAL_LEVEL - 0.02


def test_surrogates_need_a_workspace(cli):
    assert "-w DIR" in cli("deidentify", "in.csv", "out.csv", "--surrogates").err


def test_surrogates_use_the_workspace_key(cli):
    cli("init", "work")
    for name in ("first.csv", "second.csv"):
        assert cli("-w", "work", "deidentify", "in.csv", name, "--surrogates").code == 0
    texts = pl.read_csv("first.csv")["text"]
    assert texts.equals(pl.read_csv("second.csv")["text"])
    assert not texts.str.contains(r"Thistlewood|\[").any()
