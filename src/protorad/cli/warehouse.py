"""`protorad warehouse`, and the warehouse load at the end of other commands."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from protorad.cli.console import EXIT_PARTIAL_FAILURE, display_progress, print_message
from protorad.cli.options import open_workspace
from protorad_schemas.errors import InputError, WarehouseError

if TYPE_CHECKING:
    from protorad_storage.workspace import Workspace


class Dialect(StrEnum):
    postgresql = "postgresql"
    redshift = "redshift"


def sync_warehouse(
    context: typer.Context,
    rebuild: Annotated[
        bool,
        typer.Option("--rebuild", help="Empty it first, even if it belongs to another lake."),
    ] = False,
    ddl: Annotated[
        Dialect | None, typer.Option(help="Print the table definitions instead of loading.")
    ] = None,
) -> None:
    """Synchronize the warehouse with the lake."""
    if ddl:
        from protorad_storage.warehouse.sql import SqlBuilder

        print(SqlBuilder(ddl.value, "protorad").format_ddl_script(), end="")
        return
    workspace = open_workspace(context)
    if not workspace.settings.warehouse:
        raise InputError(
            "`warehouse` is not set. Add it to protorad.yaml, for example: "
            "warehouse: postgresql://USER@HOST/DATABASE"
        )
    _load_with_progress(workspace, rebuild=rebuild)


def update_warehouse(workspace: Workspace) -> int:
    """Load the warehouse after a command has committed its changes. Return the exit status."""
    from protorad.cli.summaries import print_warehouse_failure

    try:
        if workspace.settings.warehouse:
            _load_with_progress(workspace)
    except WarehouseError as error:
        print_warehouse_failure(str(error))
        return EXIT_PARTIAL_FAILURE
    return 0


def _load_with_progress(workspace: Workspace, *, rebuild: bool = False) -> None:
    from protorad_tasks.progress import progress_callback
    from protorad_tasks.publishing.warehouse import load_warehouse

    with display_progress("Loading the warehouse") as callback:
        progress_callback.set(callback)
        label_count = load_warehouse(workspace, rebuild=rebuild)
    print_message(f"The warehouse is up to date. Labels written: {label_count:,}.")
