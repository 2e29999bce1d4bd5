import subprocess
import sys

import pytest

from support import EXAMPLES, WorkspaceDriver


@pytest.fixture
def empty_workspace(cli, tmp_path):
    workspace = WorkspaceDriver(tmp_path / "workspace", cli)
    assert cli("init", workspace.directory).code == 0
    return workspace


def test_help_imports_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "protorad", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "nightly" in result.stdout
    assert "typer" in imported
    assert not imported & {"torch", "polars", "prefect", "spacy", "pandas", "pydantic", "numpy"}


def test_init_creates_stores_and_settings(empty_workspace):
    names = sorted(path.name for path in empty_workspace.directory.iterdir())
    assert names == ["inbox", "lake", "protorad.yaml", "restricted"]


def test_init_restricts_key_file_to_owner(empty_workspace):
    assert (empty_workspace.directory / "restricted/key").stat().st_mode & 0o077 == 0


def test_init_does_not_overwrite_workspace(cli, empty_workspace):
    key_path = empty_workspace.directory / "restricted/key"
    secret = key_path.read_bytes()
    assert cli("init", empty_workspace.directory).code == 1
    assert key_path.read_bytes() == secret


def test_nightly_requires_fitted_finding(empty_workspace):
    assert "protorad fit" in empty_workspace("nightly", expect=1).err


def test_drift_writes_page_for_empty_workspace(empty_workspace):
    empty_workspace("drift")
    assert (empty_workspace.directory / "lake/drift/index.html").is_file()


@pytest.mark.parametrize(
    ("finding", "dropped_column", "expected_message"),
    [
        ("pleural_effusion", "institution", "rows 2, 3, 4, 5, 6, 7, 8, 9 and more: `institution`"),
        ("pleural_effusion", "label", "no column `label`"),
        ("cord_compression", "random", "`segment` must be one of C2-C3"),
    ],
)
def test_fit_reports_invalid_examples(
    workspace, tmp_path, finding, dropped_column, expected_message
):
    examples_path = tmp_path / "examples.csv"
    EXAMPLES.drop(dropped_column).write_csv(examples_path)
    assert expected_message in workspace("fit", finding, "--examples", examples_path, expect=1).err


def test_exit_is_silent_after_training_has_loaded_triton():
    pytest.importorskip("triton")
    code = "import gc, triton; from protorad.cli import main; gc.freeze(); main()"
    result = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True)
    assert result.returncode == 0
    assert result.stderr == b""
