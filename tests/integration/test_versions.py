import polars as pl

from support import NEGATIVE, POSITIVE, make_counts

COLUMNS = ("report_id", "mrn", "status", "report_date", "text")
FIRST_NIGHT = [
    ("addended", "71", "Final", "2024-03-01", "CHEST X-RAY\nFINDINGS: The lungs are clear."),
    ("reverted", "72", "Corrected", "2024-03-01", POSITIVE),
    ("reverted", "72", "Corrected", "2024-03-02", NEGATIVE),
    ("voided", "73", "Auth (Verified)", "2024-03-01", POSITIVE),
    ("shared", "74", "Final", "2024-03-01", POSITIVE),
    ("unmapped", "76", "Zzq", "2024-03-02", POSITIVE),
]
SECOND_NIGHT = [
    ("addended", "71", "Final", "2024-03-02", "ADDENDUM: Small left pleural effusion."),
    ("reverted", "72", "Corrected", "2024-03-03", POSITIVE),
    ("voided", "73", "In Error", "2024-03-02", POSITIVE),
    ("shared", "75", "Final", "2024-03-02", NEGATIVE),
    ("unmapped", "76", "Final", "2024-03-01", NEGATIVE),
]


def test_nightly_labels_the_current_versions_of_two_nights(workspace):
    for name, rows in {"first": FIRST_NIGHT, "second": SECOND_NIGHT}.items():
        workspace.write_inbox_file(f"north/{name}.csv", pl.DataFrame(rows, COLUMNS, orient="row"))
        workspace("nightly")
    positive = dict.fromkeys(("addended", "reverted", "shared"), "present")
    assert workspace.get_label_by_report() == positive | {"unmapped": "absent"}
    expected_counts = make_counts(received=11, labelled=4, duplicates=5, quarantined=2)
    assert workspace.get_counts() == expected_counts
