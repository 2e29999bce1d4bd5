import pytest

from protorad_schemas.errors import InputError, WorkspaceError
from protorad_storage.workspace import Workspace


@pytest.fixture
def empty_workspace(tmp_path):
    return Workspace.create(tmp_path, inbox="inbox", restricted="restricted", lake="lake")


@pytest.mark.parametrize(
    ("path", "has_identifiers", "store_name"),
    [
        ("inbox/north/out.csv", False, "inbox"),
        ("lake/../inbox/out.csv", False, "inbox"),
        ("inbox", False, "inbox"),
        ("lake/out.csv", True, "lake"),
    ],
)
def test_forbidden_output_path_is_rejected(empty_workspace, path, has_identifiers, store_name):
    path = empty_workspace.directory / path
    with pytest.raises(InputError, match=f"is inside the {store_name}"):
        empty_workspace.check_output_path(path, has_identifiers=has_identifiers)


@pytest.mark.parametrize(
    ("path", "has_identifiers"),
    [("out.csv", True), ("inbox2/out.csv", True), ("lake/out.csv", False)],
)
def test_other_output_paths_are_accepted(empty_workspace, tmp_path, path, has_identifiers):
    empty_workspace.check_output_path(tmp_path / path, has_identifiers=has_identifiers)


def test_output_symlink_inside_inbox_is_rejected(empty_workspace, tmp_path):
    link = tmp_path / "inbox/out.csv"
    link.symlink_to(tmp_path / "out.csv")
    with pytest.raises(InputError, match="is inside the inbox"):
        empty_workspace.check_output_path(link, has_identifiers=False)


def test_only_existing_model_directories_are_resolved(tmp_path):
    (tmp_path / "local").mkdir()
    yaml = "encoder: hub/model\nadapter: local\ndeidentification: {ner: local}"
    (tmp_path / "protorad.yaml").write_text(yaml)
    settings = Workspace(tmp_path).settings
    assert settings.encoder == "hub/model"
    assert settings.adapter == settings.deidentification.ner == str(tmp_path / "local")


def test_nested_stores_are_rejected(tmp_path):
    (tmp_path / "protorad.yaml").write_text("restricted: lake/secret")
    with pytest.raises(WorkspaceError, match=r"`restricted` .* is inside `lake`"):
        Workspace(tmp_path)


def test_range_error_names_setting_and_value(tmp_path):
    (tmp_path / "protorad.yaml").write_text("fit: {error_bound: 5}")
    with pytest.raises(InputError, match=r"fit\.error_bound: .* less than 1, not '5'"):
        Workspace(tmp_path)


def test_key_file_is_readable_only_by_owner(empty_workspace, tmp_path):
    assert (tmp_path / "restricted/key").stat().st_mode & 0o777 == 0o600


def test_damaged_erasure_list_error_names_file(empty_workspace):
    empty_workspace.restricted_store.write_bytes("erased/000001.json", b'{"renamed": []}')
    with pytest.raises(WorkspaceError, match=r"erased/000001\.json is missing or damaged"):
        empty_workspace.load_erasure_list()


def test_damaged_run_summary_error_names_file(empty_workspace):
    empty_workspace.lake_store.write_bytes("runs/a.json", b"{")
    with pytest.raises(WorkspaceError, match=r"runs/a\.json is missing or damaged"):
        empty_workspace.runs.load_summary("a")
