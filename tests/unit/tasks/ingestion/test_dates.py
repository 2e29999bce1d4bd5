import pytest

from protorad_tasks.ingestion.dates import parse_year_and_month


@pytest.mark.parametrize(
    ("date", "day_first", "expected_year", "expected_month"),
    [
        ("2024-01-02", True, 2024, 1),
        ("20240102", None, 2024, 1),
        ("01/02/2024", None, 2024, None),
        ("01/02/2024", True, 2024, 2),
        ("13.02.2024 08:30", None, 2024, 2),
        ("45293.5", None, 2024, 1),
        ("2024", None, 2024, None),
        ("unknown", None, None, None),
    ],
)
def test_only_unambiguous_date_parts_are_returned(date, day_first, expected_year, expected_month):
    year, month = parse_year_and_month(date, day_first)
    assert year == expected_year
    assert month == expected_month
