"""Exit statuses, error output and workspace selection of the command line."""

from datetime import UTC, datetime

import pytest
import typer

from protorad.cli.commands import select_workspace
from protorad.cli.options import open_optional_workspace
from protorad.cli.summaries import print_run_summary
from protorad_schemas.errors import WorkspaceError
from protorad_schemas.summary import RunSummary


def resolve_optional_workspace(*arguments):
    """Return what `open_optional_workspace` gives a command that follows `arguments`."""
    app = typer.Typer()
    app.callback()(select_workspace)

    @app.command("probe")
    def probe_workspace(context: typer.Context):
        return open_optional_workspace(context)

    return app([*arguments, "probe"], standalone_mode=False)


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_optional_workspace_is_none_without_option_or_settings_file():
    assert resolve_optional_workspace() is None


def test_optional_workspace_defaults_to_current_directory(cli, tmp_path):
    cli("init")
    assert resolve_optional_workspace().directory == tmp_path


@pytest.mark.parametrize("directory", ["mistyped", "."])
def test_optional_workspace_rejects_explicit_directory_without_settings(directory):
    with pytest.raises(WorkspaceError, match="protorad init"):
        resolve_optional_workspace("-w", directory)


def test_usage_error_exits_with_status_2(cli):
    assert cli("nightly", "--no-such-option").code == 2


def test_missing_workspace_exits_with_status_1(cli):
    result = cli("status")
    assert result.code == 1
    assert result.out == ""
    assert "protorad init" in result.err


def test_unexpected_error_prints_frames_without_message(cli, monkeypatch):
    def raise_with_identifier(context):
        raise KeyError("MRN" + "4471")

    monkeypatch.setattr("protorad.cli.commands.open_workspace", raise_with_identifier)
    result = cli("status")
    assert result.code == 1
    assert "KeyError" in result.err
    assert "print_status" in result.err
    assert "raise_with_identifier" in result.err
    assert "MRN4471" not in result.err


def test_drift_failure_is_reported_as_partial_failure(capsys):
    summary = RunSummary(run="1", started=datetime.now(UTC), institutions={}, models={}, seconds={})
    summary.drift_failure = "Unexpected KeyError"
    assert print_run_summary(summary) == 3
    assert "The drift report failed. Unexpected KeyError" in capsys.readouterr().err
