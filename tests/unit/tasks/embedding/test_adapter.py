from protorad_tasks.embedding.loading import DEFAULT_ADAPTER_DIRECTORY


def test_bundled_adapter_is_under_10_megabytes():
    assert sum(path.stat().st_size for path in DEFAULT_ADAPTER_DIRECTORY.iterdir()) < 10_000_000
