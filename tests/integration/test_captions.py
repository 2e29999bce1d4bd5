"""Caption checks against reports."""

import json

import pytest

import protorad
from protorad.demo.invent import invent

from support import EXAMPLES, make_reports

OUTLIER_CAPTION = "Quarterly revenue rose by four percent."
FINDING_YAML = f"""
name: fluid
body_part: chest
terms: [effusion*]
classes:
  present: [Small left pleural effusion., {OUTLIER_CAPTION}]
  absent: [No pleural effusion.]
when_unmentioned: absent
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("captions")
    (directory / "fluid.yaml").write_text(FINDING_YAML)
    reports = invent(60, seed=0, style="classic", exams=["chest_xray"])
    make_reports(*(report.text for report in reports)).write_csv(directory / "reports.csv")
    return directory


@pytest.fixture(scope="module")
def check_arguments(directory):
    return "captions", "check", directory / "fluid.yaml", "--reports", directory / "reports.csv"


@pytest.fixture(scope="module")
def caption_rows(module_workspace, check_arguments, directory):
    result = module_workspace(*check_arguments, "--json", "--page", directory / "page.html")
    return {row["caption"]: row for row in json.loads(result.out)["captions"]}


def test_check_flags_out_of_domain_caption(caption_rows):
    assert caption_rows[OUTLIER_CAPTION]["verdict"] == "outlier"
    assert caption_rows["No pleural effusion."]["verdict"] == "typical"


def test_check_suggests_similar_sentences(caption_rows):
    assert "effusion" in caption_rows["Small left pleural effusion."]["near_wordings"][0]


@pytest.mark.usefixtures("caption_rows")
def test_check_page_has_two_plots(directory):
    assert (directory / "page.html").read_text().count("<svg") == 2


def test_check_summary_names_outlier_caption(module_workspace, check_arguments):
    assert "caption 2" in module_workspace(*check_arguments).err


def test_check_rejects_page_inside_lake(module_workspace, check_arguments):
    page_path = module_workspace.directory / "lake/page.html"
    result = module_workspace(*check_arguments, "--page", page_path, expect=1)
    assert "is inside the lake" in result.err


def test_fit_warns_only_of_outlier_caption(directory):
    with pytest.warns(UserWarning, match="is an outlier") as warnings:
        protorad.fit(directory / "fluid.yaml", EXAMPLES)
    assert [OUTLIER_CAPTION in str(warning.message) for warning in warnings] == [True]
