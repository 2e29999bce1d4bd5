import polars as pl
import pytest

from protorad_tasks.deidentification.residual_phi import has_residual_phi

SCHEMA = dict.fromkeys(["text", "patient_name", "patient_id", "source_id"], pl.String)


def check_text(text: str | None, **known_values: str) -> bool:
    frame = pl.DataFrame([{"text": text, "source_id": "3"} | known_values], schema=SCHEMA)
    return frame.select(has_residual_phi()).item()


@pytest.mark.parametrize(
    "text",
    [
        "Write to j.doe@example.org.",
        "See https://example.org",
        "SSN 000-12-3456",
        "Call (555) 010-2233",
        "CT of 3/4/2021",
        "CT of 2021-03-04",
        "CT of March 4, 2021",
        "CT of 4 Mar 2021",
    ],
)
def test_phi_pattern_is_flagged(text: str) -> None:
    assert check_text(text) is True


@pytest.mark.parametrize("text", ["Jane Doe fell.", "(DOE, JANE)", "doe^jane"])
def test_full_name_is_flagged_in_either_order(text: str) -> None:
    assert check_text(text, patient_name="DOE^JANE^Q") is True


@pytest.mark.parametrize(
    ("text", "known_values"),
    [
        ("Filed as ab-1234.", {"patient_id": "AB-1234"}),
        ("Filed as 000731.", {"source_id": "000731"}),
    ],
)
def test_distinctive_id_is_flagged(text: str, known_values: dict[str, str]) -> None:
    assert check_text(text, **known_values) is True


def test_id_inside_longer_word_is_not_flagged() -> None:
    assert check_text("Filed as ab-12345.", patient_id="AB-1234") is False


@pytest.mark.parametrize("text", [None, "", "[NAME] [DATE]: small 3 mm bulge at L3-4 since 2019."])
@pytest.mark.parametrize(
    "known_values", [{}, {"patient_name": "Small"}, {"patient_name": "Name^Date"}]
)
def test_text_without_phi_yields_false_not_null(
    text: str | None, known_values: dict[str, str]
) -> None:
    assert check_text(text, **known_values) is False
