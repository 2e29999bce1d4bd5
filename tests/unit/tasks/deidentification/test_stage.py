"""The `allow` and `deny` settings."""

import pytest

from protorad_schemas.errors import InputError
from protorad_schemas.settings import Settings

from support.deidentification import mask_texts


@pytest.mark.parametrize(
    ("phrase", "text", "expected"),
    [
        ("quorvath", "Seen by Dr. QUORVATH and Dr. Ng.", "Seen by Dr. QUORVATH and Dr. [NAME]."),
        ("Quorvath", "Dr. Jane Quorvath", "Dr. [NAME] Quorvath"),
        ("Quor", "Dr. Quorvath", "Dr. [NAME]"),
        ("Apex Radiology", "APEX RADIOLOGY\nMRI KNEE", "APEX RADIOLOGY\nMRI KNEE"),
        ("PX-448120", "Protocol PX-448120, lot 448121.", "Protocol PX-448120, lot [ID]."),
        ("mercy", "Write to jo@mercy.org.", "Write to [EMAIL]."),
        # These fail the residual check, so they are masked.
        ("www.example.org", "See www.example.org.", "See [URL]."),
        ("555-010-2233", "Call 555-010-2233.", "Call [PHONE]."),
        # So are the row's patient name and ID.
        ("Jane Doe", "Jane Doe fell.", "[NAME] fell."),
        ("A7781234", "Filed as A7781234.", "Filed as [ID]."),
    ],
)
def test_allowed_phrase_is_unmasked(phrase: str, text: str, expected: str) -> None:
    assert mask_texts([text, expected], patient_name="DOE^JANE", allow=[phrase]) == [
        expected,
        expected,
    ]


@pytest.mark.parametrize(
    ("phrase", "text", "expected"),
    [
        ("the hub", "Scanned in THE  HUB, not the hubs.", "Scanned in [NAME], not the hubs."),
        ("room 7", "In room-7, not room 71.", "In [ID], not room 71."),
        ("café red.", "Fell in cafe\nred. No tear.", "Fell in [NAME]\n[NAME]. No tear."),
        ("red door", "It is red. Door shut.", "It is red. Door shut."),
        ("name", "Dr. Ng", "Dr. [NAME]"),
    ],
)
def test_deny_takes_precedence_over_allow(phrase: str, text: str, expected: str) -> None:
    assert mask_texts([text, expected], deny=[phrase], allow=[phrase]) == [expected, expected]


def test_phrase_without_alphanumerics_is_rejected() -> None:
    with pytest.raises(InputError, match="needs a letter or a digit"):
        Settings.from_yaml(b"deidentification: {deny: ['*']}", "protorad.yaml")
