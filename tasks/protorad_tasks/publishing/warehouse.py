"""The warehouse load. It reads only the lake, and needs no Prefect server."""

from contextlib import closing

from protorad_schemas.errors import WarehouseError, redact_exception
from protorad_schemas.warehouse_settings import WarehouseSettings
from protorad_storage.warehouse.loader import WarehouseLoader
from protorad_storage.warehouse.sql import Database
from protorad_storage.workspace import Workspace
from protorad_tasks.progress import report_progress


def load_warehouse(workspace: Workspace, *, rebuild: bool = False) -> int | None:
    """Synchronize the warehouse with the lake. Return the count of labels written.

    Returns None if no warehouse is configured. Any failure raises a WarehouseError that is safe to
    log, and the next load applies the missed changes.
    """
    settings = workspace.settings.warehouse
    if not settings:
        return None
    try:
        if settings.redshift:
            staging_uri = settings.redshift.staging
            workspace.check_output_path(staging_uri, has_identifiers=False, parameter="`staging`")
        # The URI is included, because a copy of a workspace has the same key and settings.
        lake_fingerprint = workspace.key.pseudonymize("lake", workspace.lake_store.root)
        with closing(_connect_database(settings, lake_fingerprint)) as database:
            return WarehouseLoader(workspace, database, lake_fingerprint).load_changes(
                rebuild=rebuild, on_institution=lambda name: report_progress(name, "warehouse")
            )
    except Exception as error:
        cause = redact_exception(error)
    # Outside the handler, so that the unredacted exception does not become the context.
    raise WarehouseError(f"The warehouse is not up to date. {cause}") from cause


def _connect_database(settings: WarehouseSettings, lake_fingerprint: str) -> Database:
    try:
        if settings.redshift:
            from protorad_storage.warehouse.redshift import RedshiftDatabase

            return RedshiftDatabase(settings.redshift, settings.schema_name, lake_fingerprint)
        from protorad_storage.warehouse.postgresql import PostgresDatabase

        return PostgresDatabase(str(settings.postgresql), settings.schema_name)
    except ModuleNotFoundError:
        extra = "redshift" if settings.redshift else "postgresql"
        raise WarehouseError(
            f"The {extra} client is not installed. In the checkout, run: pip install '.[{extra}]'."
        ) from None
