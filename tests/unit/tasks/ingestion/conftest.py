import pytest

from support.ingestion import IngestionDriver


@pytest.fixture
def lake(tmp_path):
    return IngestionDriver(tmp_path)
