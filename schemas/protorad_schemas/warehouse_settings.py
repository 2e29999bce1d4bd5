"""The `warehouse` setting."""

import re
from typing import Any, Self
from urllib.parse import unquote

from pydantic import Field, field_validator, model_validator

from protorad_schemas.config import ConfigModel


class RedshiftSettings(ConfigModel):
    workgroup: str | None = None  # Redshift Serverless
    cluster: str | None = None
    database: str
    staging: str  # the S3 prefix of the files that COPY reads
    copy_role: str | None = None  # the IAM role for COPY; defaults to the database's default role
    secret: str | None = None  # a Secrets Manager secret; defaults to the caller's IAM identity

    # `staging` and `copy_role` are interpolated into COPY statements.
    @field_validator("staging")
    @classmethod
    def _check_staging_uri(cls, uri: str) -> str:
        if not re.fullmatch(r"s3://[\w.-]+(/[\w./=-]*)?", uri, re.ASCII):
            raise ValueError("expected an s3:// URI with only ASCII letters, digits and . _ - = /")
        return uri.rstrip("/")

    @field_validator("copy_role")
    @classmethod
    def _check_role_arn(cls, arn: str | None) -> str | None:
        if arn and not re.fullmatch(r"arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+", arn):
            raise ValueError("expected a role ARN: arn:aws:iam::ACCOUNT:role/NAME")
        return arn

    @model_validator(mode="after")
    def _check_single_target(self) -> Self:
        if bool(self.workgroup) == bool(self.cluster):
            raise ValueError("set exactly one of `workgroup` and `cluster`")
        return self


class WarehouseSettings(ConfigModel):
    postgresql: str | None = None
    redshift: RedshiftSettings | None = None
    schema_name: str = Field(default="protorad", alias="schema")

    @model_validator(mode="before")
    @classmethod
    def _accept_url_string(cls, value: Any) -> Any:
        return {"postgresql": value} if isinstance(value, str) else value

    @field_validator("postgresql")
    @classmethod
    def _check_postgresql_url(cls, url: str | None) -> str | None:
        if url and not url.startswith(("postgresql://", "postgres://")):
            raise ValueError("expected a URL of the form postgresql://USER@HOST/DATABASE")
        if url and (
            re.search("://.*:.*@", url, re.S) or re.search("(password|secret)=", unquote(url))
        ):
            raise ValueError("move the password from the URL to PGPASSWORD or ~/.pgpass")
        return url

    @field_validator("schema_name")
    @classmethod
    def _check_schema_name(cls, name: str) -> str:
        if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", name):
            raise ValueError(
                "use at most 63 lowercase letters, digits and _, with no leading digit"
            )
        return name

    @model_validator(mode="after")
    def _check_single_database(self) -> Self:
        if bool(self.postgresql) == bool(self.redshift):
            raise ValueError("set exactly one of `postgresql` and `redshift`")
        return self
