"""The Redshift client. It uses the Data API, and stages rows in S3 as Parquet for COPY."""

import io
import json
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import boto3
import polars as pl
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from protorad_schemas.errors import WarehouseError
from protorad_schemas.warehouse_settings import RedshiftSettings
from protorad_storage.object_store import ObjectStore
from protorad_storage.warehouse.sql import CopyStep, SqlBuilder, Step, get_varchar_width

TRANSACTION_TIMEOUT_SECONDS = 3600
_MAX_POLL_INTERVAL_SECONDS = 5


class RedshiftDatabase:
    def __init__(self, settings: RedshiftSettings, schema: str, lake_fingerprint: str) -> None:
        self.sql = SqlBuilder("redshift", schema)
        self._role = f"'{settings.copy_role}'" if settings.copy_role else "default"
        # The prefix is unique to this lake, because everything under it gets deleted.
        self._staging = ObjectStore(f"{settings.staging}/{lake_fingerprint}")
        target = {
            "WorkgroupName": settings.workgroup,
            "ClusterIdentifier": settings.cluster,
            "Database": settings.database,
            "SecretArn": settings.secret,
        }
        self._target = {name: value for name, value in target.items() if value}
        with _translate_errors():
            config = Config(retries={"mode": "standard"}, connect_timeout=15)
            self._client = boto3.Session().client("redshift-data", config=config)

    def fetch_rows(self, statement: str) -> list[tuple[Any, ...]]:
        with _translate_errors():
            id_ = self._client.execute_statement(Sql=statement, **self._target)["Id"]
            self._wait_for_statement(id_)
            pages = self._client.get_paginator("get_statement_result").paginate(Id=id_)
            return [tuple(map(_parse_field, row)) for page in pages for row in page["Records"]]

    def run_transaction(self, steps: Sequence[Step]) -> None:
        prefix = secrets.token_hex(8)
        try:
            statements = [
                step if isinstance(step, str) else self._stage_rows(step, f"{prefix}/{number}")
                for number, step in enumerate(steps)
            ]
            with _translate_errors():  # a batch is one transaction
                sqls = list(filter(None, statements))
                response = self._client.batch_execute_statement(Sqls=sqls, **self._target)
                self._wait_for_statement(response["Id"])
        finally:
            if any(isinstance(step, CopyStep) for step in steps):
                self._staging.delete_path(prefix)

    def acquire_fencing_token(self, statement: str) -> None:
        """Also delete the staged files of earlier loads, which can no longer commit them."""
        prefixes = self._staging.list_children(kind="directory")
        self.run_transaction([*self.sql.lock_state(), statement])
        for prefix in prefixes:
            self._staging.delete_path(prefix)

    def close(self) -> None:
        self._client.close()

    def _stage_rows(self, step: CopyStep, prefix: str) -> str | None:
        """Return the COPY statement, or None without rows. A missing file fails its manifest."""
        entries = []
        for number, frame in enumerate(f for f in step.frames if f.height):
            name = f"{prefix}/{number}.parquet"
            content = _serialize_staging_file(frame)
            self._staging.write_bytes(name, content)
            meta = {"content_length": len(content)}
            entries.append({"url": self._staging.get_uri(name), "mandatory": True, "meta": meta})
        if not entries:
            return None
        self._staging.write_bytes(f"{prefix}/manifest", json.dumps({"entries": entries}).encode())
        source = f"'{self._staging.get_uri(prefix)}/manifest' IAM_ROLE {self._role}"
        return f"COPY {step.table} FROM {source} FORMAT AS PARQUET MANIFEST"

    def _wait_for_statement(self, id_: str) -> None:
        poll_interval = 0.02
        deadline = time.monotonic() + TRANSACTION_TIMEOUT_SECONDS
        while (state := self._client.describe_statement(Id=id_))["Status"] != "FINISHED":
            if state["Status"] in ("FAILED", "ABORTED"):
                # The detail may quote a row, or a signed URL.
                message = re.split("(?i)\n|detail:", state.get("Error") or "aborted")[0].strip()
                raise WarehouseError(
                    f"Redshift: {message.rstrip('.')}. For the details, run: "
                    f"aws redshift-data describe-statement --id {id_}"
                )
            if time.monotonic() > deadline:
                self._client.cancel_statement(Id=id_)
                raise WarehouseError(
                    f"Redshift statement {id_} was cancelled after {TRANSACTION_TIMEOUT_SECONDS} "
                    "seconds. Check for a session that holds a lock on protorad's tables."
                )
            time.sleep(poll_interval)
            poll_interval = min(poll_interval * 1.5, _MAX_POLL_INTERVAL_SECONDS)


def _serialize_staging_file(frame: pl.DataFrame) -> bytes:
    for name in frame.select(pl.col(pl.String)).columns:
        width = get_varchar_width(name)
        if (frame[name].str.len_bytes() > width).any():
            truncated = [t and t.encode()[:width].decode(errors="ignore") for t in frame[name]]
            frame = frame.with_columns(pl.Series(name, truncated, pl.String))
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="snappy", use_pyarrow=True)
    return buffer.getvalue()


def _parse_field(field: dict[str, Any]) -> Any:
    return None if field.get("isNull") else next(iter(field.values()))


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise WarehouseError(
            f"Redshift's Data API: {str(error).rstrip('.')}. Check `warehouse` in protorad.yaml, "
            "AWS_DEFAULT_REGION, and the AWS credentials and their permissions."
        ) from None
