"""`protorad backfill`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from protorad.cli.console import print_message, print_output, print_table, print_warning
from protorad.cli.options import RelabelOption, open_workspace

if TYPE_CHECKING:
    from protorad_schemas.summary import BackfillPreview


def run_backfill(
    context: typer.Context,
    institution: Annotated[str, typer.Argument(metavar="INSTITUTION")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="PATH",
            help="A directory, file or s3:// URI. Default: inbox/INSTITUTION/history/.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Stop after the profile.")] = False,
    retry: Annotated[bool, typer.Option("--retry", help="Read quarantined rows again.")] = False,
    relabel: RelabelOption = False,
) -> None:
    """Profile an institution's history on a sample, then label it. Run it again to resume."""
    from protorad.cli.flow_runner import run_flow
    from protorad.cli.summaries import print_run_summary
    from protorad_tasks.progress import profile_callback

    workspace = open_workspace(context)
    if source and "://" not in source:
        source = str(Path(source).expanduser().resolve())
    workspace.get_history_directory(institution, source)  # fail before starting a server
    profile_callback.set(_print_profile)
    options = {"dry_run": dry_run, "relabel": relabel, "retry_quarantined": retry}
    summary = run_flow("backfill", workspace, institution=institution, source=source, **options)
    if dry_run:
        print_message("This was a dry run: nothing was labelled.")
    raise typer.Exit(print_run_summary(summary))


def _print_profile(profile: BackfillPreview) -> None:
    print_output(f"Rows to read: {profile.rows:,}. In a random sample of {profile.sampled:,}:")
    for title, fractions in {
        "Columns filled": profile.columns,
        "Quarantined": profile.problems,
        "Sections": profile.sections,
        "Body parts": profile.body_parts,
        "Identifiers masked": profile.identifiers,
    }.items():
        items = [f"{name} {_format_percent(fraction)}" for name, fraction in fractions.items()]
        print_output(f"  {title}: {', '.join(items) or 'none'}")
    rows = []
    for name, finding in profile.findings.items():
        rates = (finding.routed, finding.mentioned, finding.out_of_distribution)
        rows.append((name, *map(_format_percent, rates), "yes" if finding.covered else "no"))
    print_table(("finding", "routed", "mentioned", "out of distribution", "calibrated here"), rows)
    print_output(f"Expected run time: {timedelta(seconds=max(1, round(profile.seconds)))}")
    if profile.routed < 0.5:
        print_warning(
            f"Only {profile.routed:.0%} of the sample is routed to a fitted finding. If you expect "
            "more, set the institution's `body_part` in protorad.yaml."
        )


def _format_percent(fraction: float | None) -> str | None:
    return None if fraction is None else f"{fraction:.{int(0 < fraction < 0.1)}%}"
