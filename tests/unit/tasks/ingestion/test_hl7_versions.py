"""Sequences of HL7 messages, from the inbox to the current reports."""

import os

import pytest

from support.ingestion import INSTITUTION
from support.messages import build_mdm, build_obx, build_oru

LATER_DATE = "20240619080000"
LATEST_DATE = "20240620080000"
ORIGINAL = build_mdm("T02", "No effusion.")
REPLACEMENT = build_mdm("T10", "Small effusion.", id_="DOC1002", parent="DOC1001", date=LATER_DATE)


@pytest.fixture
def ingest_nights(lake):
    """Return a function that ingests a file per night, and returns the current texts by ID."""
    directory = lake.directory / "inbox" / INSTITUTION
    directory.mkdir(exist_ok=True)

    def ingest_files(*contents):
        for number, content in enumerate(contents):
            path = directory / f"{number}.hl7"
            path.write_bytes(content.encode())
            os.utime(path, (number, number))
            lake.run_night()
        return lake.read_reports()

    return ingest_files


def test_finalized_report_keeps_its_text_and_outranks_a_later_preliminary(ingest_nights):
    reports = ingest_nights(
        build_oru(build_obx("Pneumothorax.", status="P"), id_="A1", status="P"),
        build_oru(build_obx("", status="U"), "NTE|1||Signed.", id_="A1", date=LATER_DATE),
        build_oru(build_obx("Clear.", status="P"), id_="A1", status="P", date=LATEST_DATE),
    )
    assert reports == {"A1": "Pneumothorax."}


def test_reports_of_two_fillers_are_both_current(ingest_nights):
    other_report = build_oru(build_obx("Pneumothorax."), id_="A1").replace("A1^RIS", "A1^PACS")
    reports = ingest_nights(build_oru(build_obx("Clear."), id_="A1"), other_report)
    assert reports == {"A1": "Clear.", "A1^pacs": "Pneumothorax."}


def test_addendum_is_appended_to_its_parent(ingest_nights):
    addendum = build_mdm("T06", "Small nodule.", id_="DOC1002", parent="DOC1001", date=LATER_DATE)
    (text,) = ingest_nights(ORIGINAL, addendum).values()
    assert text.startswith("No effusion.")
    assert text.endswith("Small nodule.")


@pytest.mark.parametrize("step", [1, -1])
def test_last_of_a_chain_of_replacements_is_current(ingest_nights, step):
    last = build_mdm("T10", "Large effusion.", id_="DOC1003", parent="DOC1002", date=LATEST_DATE)
    assert ingest_nights(*[ORIGINAL, REPLACEMENT, last][::step]) == {"DOC1003": "Large effusion."}


def test_cancelled_replacement_leaves_no_report(ingest_nights):
    cancellation = build_mdm("T11", id_="DOC1002", parent="DOC1001", date=LATEST_DATE)
    assert ingest_nights(ORIGINAL + REPLACEMENT, cancellation) == {}
