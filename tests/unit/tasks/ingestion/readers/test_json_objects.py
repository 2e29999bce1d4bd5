import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_schemas.errors import InputError

from support.messages import read_raw_content

EXPECTED_ROWS = [("A1", "Effusion."), ("A2", "Clear.")]
RECORDS = [{"accession": id_, "text": text} for id_, text in EXPECTED_ROWS]


def read_document(value, file_name="a.json"):
    return read_raw_content(json.dumps(value), file_name)


@pytest.mark.parametrize("file_name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "value",
    [
        {"reports": RECORDS},
        {"status": "ok", "name": "Chest", "links": [{"href": "a"}], "data": {"items": RECORDS}},
        {"report_id": "export-7", "report": RECORDS},
        {"monday": RECORDS[:1], "tuesday": RECORDS[1:]},
        {"hits": {"hits": [{"_id": "x", "_source": record} for record in RECORDS]}},
        {record["accession"]: record for record in RECORDS},
        {"accession": {"0": "A1", "1": "A2"}, "text": {"0": "Effusion.", "1": "Clear."}},
        {"columns": ["accession", "text"], "data": EXPECTED_ROWS},
    ],
)
def test_records_are_found_in_an_envelope(value, file_name):
    rows = read_document(value, file_name)
    assert rows.select("report_id", "text").rows() == EXPECTED_ROWS
    assert rows["row"].to_list() == [1, 2]
    assert rows.select("report_status", "patient_name").unique().rows() == [(None, None)]


def test_empty_envelope_has_no_rows():
    assert read_document({"count": 0, "reports": []}).is_empty()


def test_envelope_with_unknown_keys_is_rejected():
    with pytest.raises(InputError, match="no column `report_id`, `text`"):
        read_document({"errors": [], "reports": [{"key": "A1", "doc": "Clear."}]})


def test_item_that_is_not_an_object_is_an_invalid_row():
    problems = read_document({"reports": [RECORDS[0], "Clear."]})["problem"]
    assert problems.to_list() == [None, "the row is not a JSON object"]


def test_nested_fields_are_columns():
    record = {
        "study": {"accession": "A1", "name": "CT Chest"},
        "patient": {"mrn": 700001, "name": {"given": ["Rose"], "family": "Hill"}},
        "report": {"findings": "Blunted angle.", "impression": ["Effusion.", "No mass."]},
        "prior": {"accession": "A0", "impression": "Normal."},
    }
    assert read_document([record]).select(
        "report_id", "patient_id", "patient_name", "text"
    ).rows() == [
        (
            "A1",
            "700001",
            "Hill, Rose",
            "FINDINGS: Blunted angle.\n\nIMPRESSION: Effusion.\nNo mass.",
        )
    ]


def test_reports_inherit_their_patient():
    patient = {"mrn": "700001", "name": "Rose Hill", "status": "active", "reports": RECORDS}
    rows = read_document({"patients": [patient]})
    expected = [("700001", "Rose Hill", None)] * 2
    assert rows.select("patient_id", "patient_name", "report_status").rows() == expected


def test_nested_lines_are_one_report():
    lines = [{"line": 2, "text": "Effusion."}, {"line": 1, "text": "CHEST"}]
    rows = read_document({"accession": "A1", "lines": lines})
    assert rows.select("report_id", "text").rows() == [("A1", "CHEST\nEffusion.")]


def test_array_as_an_id_is_an_invalid_row():
    rows = read_document([{"accession": ["A1", "A2"], "text": "Clear."}])
    assert rows["problem"].to_list() == ["a value is an array or an object, not text"]


_KEYS = st.sampled_from(["accession", "text", "report", "data", "columns", "line", "patient"])


@given(
    st.recursive(
        st.sampled_from([None, 1, "A1"]),
        lambda values: st.lists(values, max_size=3) | st.dictionaries(_KEYS, values, max_size=3),
        max_leaves=8,
    )
)
def test_any_json_yields_increasing_rows_or_raises_input_error(value):
    try:
        numbers = read_document(value)["row"].to_list()
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert numbers == sorted(set(numbers))
