from itertools import permutations

import polars as pl
import pytest

from protorad_schemas.pseudonym_key import PseudonymKey
from protorad_schemas.tables import LINKS
from protorad_tasks.ingestion import report_history as history
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS
from protorad_tasks.ingestion.status import FINALIZED_WITHOUT_TEXT
from protorad_tasks.ingestion.versions import (
    ADDENDA_TOO_LONG_PROBLEM,
    add_report_keys,
    resolve_unstored_versions,
    resolve_versions,
)

A, B, C = "No pleural effusion.", "Small pleural effusion.", "Large pleural effusion."
FIRST, SECOND = "ADDENDUM: There is a small pneumothorax.", "ADDENDUM: The tube is well placed."
D1, D2, D3 = "2024-01-01", "2024-01-02", "2024-01-03"
COLUMNS = ("text", "report_status", "report_date", "patient_id", "report_version")


def join_texts(*texts):
    return "\n\n\n".join(texts)


def build_rows(versions):
    """A row per version, each from its own file. A version is a prefix of COLUMNS' values."""
    rows = [dict(zip(COLUMNS, version, strict=False), report_id="r") for version in versions]
    return REPORT_COLUMNS.select_from_frame(pl.DataFrame(rows)).with_columns(
        row=pl.lit(2, pl.Int64),
        file=pl.int_range(pl.len()).cast(pl.String),
        source=pl.int_range(pl.len()).cast(pl.String),
        history=False,
        problem=None,
    )


def resolve_in_shards(versions, shard_size):
    """Return the report's current text or None, and the reasons of the quarantine entries."""
    arrivals = add_report_keys(build_rows(versions), PseudonymKey(b"key"), "north")
    stored = LINKS.from_rows().with_columns(shard=0)
    reports = {}
    reasons = []

    def read_report(_report_id, shard):
        return reports[shard]

    for number, rows in enumerate(arrivals.iter_slices(shard_size)):
        resolution = resolve_versions(rows, stored, read_report, None)
        links = resolution.rows.filter("is_linked").with_columns(arrival=number)
        stored = pl.concat([stored, LINKS.conform_frame(links).with_columns(shard=number)])
        for shard in links["replaces"].drop_nulls():
            del reports[shard]
        if resolution.admitted.height:
            reports[number] = {"text": resolution.admitted["text"].item()}
        reasons += [*resolution.rows["problem"].drop_nulls(), *resolution.requeued["reason"]]
    assert len(reports) <= 1
    return next((report["text"] for report in reports.values()), None), reasons


# The versions in arrival order, and the text that is current afterwards.
ORDERED_CASES = {
    "amended beats a missing status": ([(A, "amended"), (B,)], A),
    "a status change is recorded": ([(A, "P"), (A, "F"), (B, "P")], A),
    "a correction restores a text": ([(A, "F"), (B, "C"), (A, "C")], A),
    "undated corrections revert": ([(A, "C"), (B, "C"), (A, "C")], A),
    "a resent final does not revert": ([(A, "F"), (B, "F"), (A, "F")], B),
    "a resent report stays cancelled": ([(A, "C"), ("", "cancelled"), (A, "C")], None),
    "a resent final loses to a reissue": ([(A, "F"), ("", "X"), (B, "P"), (A, "F")], B),
    "an undated cancellation applies": ([(A, "F", D1, "1"), ("", "deleted")], None),
    "a status update finalizes": ([(A, "P"), ("", FINALIZED_WITHOUT_TEXT), (B, "P")], A),
    "a lone unknown status is labelled": ([(A, "Zzq")], A),
    "equal unknown statuses are ordered": ([(A, "Zzq"), (B, "zzq")], B),
    "an unknown status follows a preliminary": ([(A, "P"), (B, "Zzq")], B),
    "an undated addendum follows": ([(A,), (FIRST,), (FIRST,), (A,)], join_texts(A, FIRST)),
    "an undated addendum precedes": ([(FIRST,), (A,)], join_texts(A, FIRST)),
    "a resent addendum stays replaced": ([(A,), (FIRST,), (B, "C"), (FIRST,)], B),
    "a cancellation removes addenda": ([(A,), (FIRST,), ("", "Voided"), (FIRST,)], None),
    "a reissue may have another patient": (
        [(A, "F", D1, "1"), ("", "W", D1, "1"), (B, "F", D1, "2")],
        B,
    ),
    "a former patient's cancellation is ignored": (
        [(A, "F", D1, "1"), (B, "C", D2, "2"), ("", "W", D3, "1")],
        B,
    ),
}
# The same text is current after every permutation of these versions.
UNORDERED_CASES = {
    "final beats a later preliminary": ([(A, "Final", D1), (B, "Prelim", D2)], A),
    "time zones are compared": ([(A, "F", f"{D1}T10:00Z"), (B, "F", f"{D1}T10:30+01:00")], A),
    "status precedes ambiguous dates": ([(A, "P", "01/02/2024"), (B, "F", "02/01/2024")], B),
    "a cancellation wins a tie": ([("", "cancelled", D1), (A, "F", f"{D1} 10:00")], None),
    "a later reissue beats a cancellation": ([(A, "F", D1), ("", "deleted", D2), (A, "F", D3)], A),
    "dated corrections revert": ([(A, "C", D1), (B, "C", D2), (A, "C", D3)], A),
    "a counter outranks status and date": ([(A, "C", D2, None, "9"), (B, "F", D1, None, "10")], B),
    "an unknown status precedes a final": ([(A, "Zzq", D1), (B, "F", D2)], B),
    "a correction changes the patient": ([(A, "F", D1, "1"), (B, "C", D2, "2")], B),
    "an addendum without a heading gets one": (
        [(A, "F", D1), (B, "Addendum", D2)],
        join_texts(A, f"ADDENDUM: {B}"),
    ),
    "an addendum may follow a title": (
        [(A, "F", D1), (f"CHEST X-RAY. {FIRST}", "C", D2)],
        join_texts(A, f"CHEST X-RAY. {FIRST}"),
    ),
    "addenda are ordered by date": (
        [(A, "F", D1), (FIRST, "F", D2), (SECOND, "C", D3)],
        join_texts(A, FIRST, SECOND),
    ),
    "an addendum survives finalization": (
        [(A, "P", D1), (FIRST, "F", D2), (B, "F", D3)],
        join_texts(B, FIRST),
    ),
    "a corrected text replaces addenda": ([(A, "F", D1), (FIRST, "F", D2), (C, "C", D3)], C),
    "an addendum may repeat its report": (
        [(A, "F", D1), (f"{FIRST}\n{A}", "Addended", D2)],
        f"{FIRST}\n{A}",
    ),
    "a report may include its addendum": (
        [(FIRST, "F", D1), (f"{A} {FIRST}", "F", D2)],
        f"{A} {FIRST}",
    ),
    "a negated sentence does not contain the report": (
        [("Pleural effusion.", "F", D1), (f"ADDENDUM: {A}", "F", D2)],
        join_texts("Pleural effusion.", f"ADDENDUM: {A}"),
    ),
}
QUARANTINE_CASES = {
    "ambiguous dates": (
        [(A, "F", "01/02/2024"), (B, "F", "02/01/2024")],
        history.AMBIGUOUS_DATE_PROBLEM,
    ),
    "two patients": ([(A, "F", D1, "1"), (B, "F", D2, "2")], history.PATIENT_CONFLICT_PROBLEM),
    "another patient's older report": (
        [(A, "F", D2, "1"), (B, "F", D1, "2")],
        history.PATIENT_CONFLICT_PROBLEM,
    ),
    "another patient's cancellation": (
        [(A, "F", D1, "1"), ("", "X", D2, "2")],
        history.PATIENT_CONFLICT_PROBLEM,
    ),
    "another patient's addendum": (
        [(A, "F", D1, "1"), (FIRST, "F", D2, "2")],
        history.PATIENT_CONFLICT_PROBLEM,
    ),
    "unknown after final": ([(A, "F", D1), (B, "Zzq", D2)], history.UNKNOWN_STATUS_PROBLEM),
    "unknown with equal text": ([(A, "F", D1), (A, "Zzq", D2)], history.UNKNOWN_STATUS_PROBLEM),
    "unknown arrives first": ([(B, "Zzq", D2), (A, "F", D1)], history.UNKNOWN_STATUS_PROBLEM),
    "two unknown statuses": ([(A, "Zzq"), (B, "Qqz")], history.UNKNOWN_STATUS_PROBLEM),
}
for_each_shard_size = pytest.mark.parametrize("shard_size", [1, 9])


@for_each_shard_size
@pytest.mark.parametrize(("versions", "expected"), ORDERED_CASES.values(), ids=ORDERED_CASES)
def test_arrival_order_decides_if_dates_cannot(versions, expected, shard_size):
    assert resolve_in_shards(versions, shard_size) == (expected, [])


@for_each_shard_size
@pytest.mark.parametrize(("versions", "expected"), UNORDERED_CASES.values(), ids=UNORDERED_CASES)
def test_current_text_is_independent_of_arrival_order(versions, expected, shard_size):
    for permutation in permutations(versions):
        assert resolve_in_shards(permutation, shard_size) == (expected, [])


@for_each_shard_size
@pytest.mark.parametrize(("versions", "reason"), QUARANTINE_CASES.values(), ids=QUARANTINE_CASES)
def test_version_that_cannot_be_ordered_is_quarantined(versions, reason, shard_size):
    assert resolve_in_shards(versions, shard_size) == (A, [reason])


def test_text_that_one_file_repeats_after_another_version_is_current():
    rows = build_rows([(A,), (B,), (A,)]).with_columns(row=pl.int_range(3))
    assert resolve_unstored_versions(rows).admitted["text"].to_list() == [A]


def test_versions_above_the_limit_are_quarantined():
    versions = [(f"Nodule of {size} mm.",) for size in range(history.MAX_VERSION_COUNT + 1)]
    assert resolve_in_shards(versions, 1000)[1] == [history.VERSION_COUNT_PROBLEM]


def test_addendum_that_exceeds_the_length_limit_is_quarantined():
    text = "a" * 99_990
    assert resolve_in_shards([(text,), (FIRST,)], 1) == (text, [ADDENDA_TOO_LONG_PROBLEM])
