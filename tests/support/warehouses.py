"""Fixtures for an empty PostgreSQL or fake Redshift warehouse."""

import json
import secrets

import polars as pl
import pytest

from protorad_schemas.tables import PUBLISHED_LABELS
from protorad_storage.lake.snapshots import iter_shard_snapshots


class WarehouseDriver:
    """A new schema. `settings` is the value of the `warehouse` setting that selects it."""

    def __init__(self, connection, settings):
        self.connection = connection
        self.schema = f"s{secrets.token_hex(6)}"
        self.settings = settings | {"schema": self.schema}
        self.is_redshift = "redshift" in settings
        connection.execute(f"SET search_path = {self.schema}")

    @property
    def settings_yaml(self):
        return f"warehouse: {json.dumps(self.settings)}\n"

    def execute(self, statement):
        cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def fetch_column(self, query):
        return [value for (value,) in self.execute(query)]

    def fetch_records(self, query):
        cursor = self.connection.execute(query)
        names = [column.name for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def read_labels(self):
        rows = self.execute(f"SELECT {', '.join(PUBLISHED_LABELS.columns)} FROM labels")
        return sorted(rows, key=repr)


def read_lake_labels(workspace):
    """Return the current labels in the format of `WarehouseDriver.read_labels`."""
    join_sets = pl.col("prediction_set").list.join("|")
    frames = (shard.labels.with_columns(join_sets) for shard in iter_shard_snapshots(workspace))
    return sorted((row for frame in frames for row in frame.rows()), key=repr)


@pytest.fixture
def connection(postgresql, monkeypatch):
    import psycopg

    monkeypatch.setenv("PGPASSWORD", postgresql.password)
    with psycopg.connect(postgresql.url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def postgresql_warehouse(postgresql, connection):
    return WarehouseDriver(connection, {"postgresql": postgresql.url})


@pytest.fixture
def redshift_warehouse(postgresql, connection, s3_client, bucket, monkeypatch):
    from support.fake_redshift import FakeRedshift

    settings = {"workgroup": "clinical", "database": "dev", "staging": f"s3://{bucket}/staging"}
    warehouse = WarehouseDriver(connection, {"redshift": settings})
    warehouse.count_staged_files = lambda: s3_client.list_objects_v2(Bucket=bucket)["KeyCount"]
    with FakeRedshift(postgresql.url, s3_client) as warehouse.api:
        monkeypatch.setenv("AWS_ENDPOINT_URL_REDSHIFT_DATA", warehouse.api.url)
        yield warehouse
        warehouse.api.shutdown()
    assert warehouse.count_staged_files() == 0


@pytest.fixture(params=["postgresql", "redshift"])
def warehouse(request):
    return request.getfixturevalue(f"{request.param}_warehouse")
