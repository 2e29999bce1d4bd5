import pytest

from protorad_schemas.errors import TransientError
from protorad_tasks.ingestion.batching import iter_batches, sample_rows, scan_files
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS

from support import NEGATIVE, make_reports


def scan_path(path):
    return scan_files(str(path), REPORT_COLUMNS)


def get_report_ids(batch):
    return [row[2 + batch.columns.names.index("report_id")] for row in batch.rows]


@pytest.fixture
def sources(tmp_path):
    """Files of 1, 0 and 4 rows."""
    for prefix, row_count in {"a": 1, "b": 0, "c": 4}.items():
        make_reports(*[NEGATIVE] * row_count, prefix=prefix).write_csv(tmp_path / f"{prefix}.csv")
    return scan_path(tmp_path)[0]


def test_batches_are_filled_across_file_boundaries(sources):
    report_ids = [get_report_ids(batch) for batch in iter_batches(sources, 2)]
    assert report_ids == [["a0", "c0"], ["c1", "c2"], ["c3"]]


def test_row_ranges_of_a_split_file_are_contiguous(sources):
    first, second = (batch.row_ranges[0] for batch in iter_batches(sources[-1:], 3))
    assert first.after == 0
    assert second.after == first.through
    assert second.through is None


def test_file_modified_after_the_scan_raises_transient_error(sources, tmp_path):
    make_reports(NEGATIVE).write_csv(tmp_path / "c.csv")
    with pytest.raises(TransientError, match="changed while"):
        list(iter_batches(sources, 2))


def test_text_files_with_the_same_basename_get_distinct_report_ids(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "report.txt").write_text(NEGATIVE)
    (batch,) = iter_batches(scan_path(tmp_path)[0], 10)
    assert get_report_ids(batch) == ["a/report", "b/report"]


def test_unreadable_file_is_reported_by_position(tmp_path):
    (tmp_path / "b.parquet").write_text("truncated")
    (tmp_path / "a.txt").write_text(NEGATIVE)
    (tmp_path / ".DS_Store").write_text("")
    sources, errors = scan_path(tmp_path)
    assert [source.file.name for source in sources] == ["a.txt"]
    assert list(errors) == [2]


def test_scan_accepts_a_single_file(sources, tmp_path):
    assert [source.row_count for source in scan_path(tmp_path / "c.csv")[0]] == [4]


def test_symbolic_link_is_read_by_its_own_suffix(tmp_path):
    (tmp_path / "blob").write_text(make_reports(NEGATIVE).write_csv())
    (tmp_path / "link.csv").symlink_to("blob")
    assert [source.row_count for source in scan_path(tmp_path / "link.csv")[0]] == [1]


def test_sample_of_a_small_history_has_every_row(sources):
    assert get_report_ids(sample_rows(sources, 10)) == ["a0", "c0", "c1", "c2", "c3"]


def test_sample_is_limited_to_max_row_count(sources):
    assert len(set(get_report_ids(sample_rows(sources, 3)))) == 3
