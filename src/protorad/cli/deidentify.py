"""The `deidentify` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from protorad.cli.console import EXIT_PARTIAL_FAILURE, display_progress, print_message, print_output
from protorad.cli.options import open_optional_workspace

_MAX_LISTED_FILE_COUNT = 8
_MAX_AUDIT_SIZE = 5000


def deidentify_input(
    context: typer.Context,
    input_path: Annotated[
        str, typer.Argument(metavar="IN", help="A report file or directory, in any input format.")
    ],
    output_path: Annotated[
        str | None, typer.Argument(metavar="OUT", help="A .csv, .parquet, .xlsx or .jsonl file.")
    ] = None,
    institution: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use its columns and word lists from protorad.yaml."),
    ] = None,
    source_ids: Annotated[
        bool,
        typer.Option("--source-ids", help="Keep each report_id instead of numbering the rows."),
    ] = False,
    surrogates: Annotated[
        bool,
        typer.Option(
            "--surrogates", help="Invent names and shift dates, under the workspace's key."
        ),
    ] = False,
    audit: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=_MAX_AUDIT_SIZE,
            help="Write a sheet of N random reports to check.",
        ),
    ] = None,
    import_audit: Annotated[
        bool,
        typer.Option("--import-audit", help="IN is a checked audit sheet: print the recall."),
    ] = False,
) -> None:
    """Write reports with their identifiers masked. Needs no workspace."""
    if import_audit:
        if output_path or audit or surrogates:
            raise typer.BadParameter("--import-audit takes only the sheet as IN.")
        print_audit_result(Path(input_path))
        return
    if not output_path:
        raise typer.BadParameter("OUT is missing.")
    if audit and surrogates:
        raise typer.BadParameter("--audit shows masks, so it cannot be used with --surrogates.")
    from protorad.services.file_deidentification import deidentify_files
    from protorad_tasks.progress import progress_callback

    workspace = open_optional_workspace(context)
    with display_progress("De-identifying") as callback, progress_callback.set(callback):
        summary = deidentify_files(
            input_path,
            output_path,
            workspace,
            institution,
            source_ids=source_ids,
            use_surrogates=surrogates,
            audit_size=audit,
        )
    report_count = summary.row_count - summary.problem_counts.total()
    print_message(f"Wrote {report_count:,} de-identified reports.")
    for reason, count in summary.problem_counts.most_common():
        print_message(f"Rows written without text: {count:,} ({reason}).", style="yellow")
    for reason in dict.fromkeys(summary.file_errors.values()):
        numbers = [str(number) for number, error in summary.file_errors.items() if error == reason]
        listing = ", ".join(numbers[:_MAX_LISTED_FILE_COUNT])
        listing += ", …" if len(numbers) > _MAX_LISTED_FILE_COUNT else ""
        message = f"Files skipped: {len(numbers):,} (number {listing} in name order). {reason}"
        print_message(message, style="yellow")
    if audit:
        print_message(
            "The sheet contains the original reports, which are identified. From the top row down, "
            "list under `missed` the identifiers that remain in `masked` (or write `none`), and "
            "under `erased` the wrongly masked words, separated by semicolons. Then run "
            "`protorad deidentify SHEET --import-audit`."
        )
    elif source_ids:
        print_message("The output contains source IDs, which are identifiers.")
    raise typer.Exit(EXIT_PARTIAL_FAILURE if summary.problem_counts or summary.file_errors else 0)


def print_audit_result(path: Path) -> None:
    from protorad.services.deidentification_audit import evaluate_audit
    from protorad_tasks.classification.conformal import INTERVAL_LEVEL

    result = evaluate_audit(path)
    lower, upper = result.recall_interval
    print_output(
        f"Recall {1 - result.missed_count / result.identifier_count:.3f} "
        f"({INTERVAL_LEVEL:.0%} interval {lower:.3f} to {upper:.3f}): {result.missed_count:,} of "
        f"{result.identifier_count:,} identifiers missed in {result.report_count:,} reports."
    )
    if result.unchecked_count:
        print_message(
            f"{result.unchecked_count:,} rows from the first blank `missed` down were not counted.",
            style="yellow",
        )
    suggestions = {"deny": result.deny_suggestions, "allow": result.allow_suggestions}
    if any(suggestions.values()):
        print_output("Suggested for protorad.yaml; keep the entries that recur:\ndeidentification:")
        for name, phrases in suggestions.items():
            print_output(f"  {name}: {json.dumps(phrases, ensure_ascii=False)}")
