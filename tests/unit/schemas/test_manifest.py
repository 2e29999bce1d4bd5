import json
from datetime import UTC, datetime

from protorad_schemas.manifest import Manifest, RowRange

MANIFEST = Manifest(
    number=1,
    run="r",
    time=datetime(2031, 5, 6, tzinfo=UTC),
    row_ranges=[RowRange(source="s", after=0, through=None)],
)


def test_manifest_is_serialized_with_format_1_keys():
    assert json.loads(MANIFEST.model_dump_json()).keys() >= {"pieces", "intake", "night"}


def test_manifest_round_trips_through_json():
    assert Manifest.parse_content(MANIFEST.model_dump_json().encode(), "uri") == MANIFEST
