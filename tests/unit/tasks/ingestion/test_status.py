import polars as pl
import pytest

from protorad_tasks.ingestion import status

WORDS = {
    status.PRELIMINARY: "P; R; Preliminary Report; Prelim; Wet Read; Unauth; Not Verified; "
    "In Progress; PendingApproval; Pending Final; Transcribed; Un-signed; Signed preliminary; "
    "Draft",
    status.FINAL: "F; FINAL; Final result; Auth (Verified); Signed Off; Legally authenticated; "
    "F - Final; Electronically signed; Completed; Authorised",
    status.CORRECTED: "C; Modified; Edited Result - FINAL; Amended; Final (corrected); Revised",
    status.ADDENDUM: "Addendum; Addended; appended; Final with addendum; addendum_final",
    status.CANCELLED: "X; W; In Error; entered-in-error; ENTEREDINERROR; Voided; Canceled; "
    "Final - Retracted",
    status.FINALIZED_WITHOUT_TEXT: status.FINALIZED_WITHOUT_TEXT,
    status.UNKNOWN: "A; D; 3; Zzq; Not cancelled; Final rejected; Report; unknown",
}


def normalize_words(*words, mapping=None):
    rows = pl.DataFrame({"report_status": words}, schema={"report_status": pl.String})
    rows = rows.with_columns(status.map_status_words(mapping or {}))
    return rows.select(status.normalize_report_status()).to_series().to_list()


@pytest.mark.parametrize("expected", WORDS)
def test_status_words_are_normalized(expected):
    words = WORDS[expected].split("; ")
    assert dict(zip(words, normalize_words(*words), strict=True)) == dict.fromkeys(words, expected)


def test_missing_status_is_final():
    assert normalize_words(None) == [status.FINAL]


def test_institution_mapping_takes_precedence_and_ignores_case():
    mapping = {"c": "final", "3": "cancelled"}
    assert normalize_words("C", "3", "P", mapping=mapping) == ["final", "cancelled", "preliminary"]
