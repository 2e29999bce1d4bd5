import re
from datetime import date

import pytest

import protorad

KEY = "k" * 32


def substitute(*texts, patient_id="77", key=KEY):
    reports = {"report_id": [f"r{n}" for n in range(len(texts))], "text": list(texts)}
    reports["patient_id"] = [patient_id] * len(texts)
    return protorad.deidentify(reports, surrogate_key=key)["text"].to_list()


def extract_dates(text):
    return [date.fromisoformat(value) for value in re.findall(r"\d{4}-\d\d-\d\d", text)]


def test_name_has_one_surrogate_in_all_reports_of_a_patient():
    first, second = substitute("Seen by Dr. Okafor.", "SEEN BY DR. OKAFOR.")
    assert re.fullmatch(r"Seen by Dr\. (?!Okafor)[A-Z][a-z]+\.", first)
    assert second == first.upper()


def test_shift_preserves_the_interval_between_dates():
    (text,) = substitute("CT of March 4, 2021, compared with 2021-02-02.")
    later, earlier = extract_dates(text)
    assert (later - earlier).days == 30
    assert 1 <= (date(2021, 3, 4) - later).days <= 365


@pytest.mark.parametrize("change", [{"patient_id": "78"}, {"key": "j" * 32}])
def test_surrogates_depend_on_the_patient_and_the_key(change):
    text = "Dr. Okafor read it on March 4, 2021."
    assert substitute(text, **change) != substitute(text)


@pytest.mark.parametrize("value", ["3/4/2021", "March 2021", "March 4", "March 4, 1925"])
def test_ambiguous_partial_or_very_old_date_is_masked(value):
    assert substitute(f"Seen on {value}.") == ["Seen on [DATE]."]


def test_other_identifiers_are_masked():
    assert substitute("MRN: 4481229. No effusion.") == ["MRN: [ID]. No effusion."]


def test_short_key_is_rejected():
    with pytest.raises(protorad.ProtoradError, match="at least 32"):
        substitute("No effusion.", key="secret")
