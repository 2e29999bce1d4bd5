from pathlib import Path

import pytest

from protorad_schemas.errors import InputError
from protorad_storage.inbox import Inbox, InputDirectory
from protorad_storage.object_store import ObjectStore


@pytest.fixture
def inbox_store(tmp_path):
    store = ObjectStore(str(tmp_path / "inbox"))
    for name in ("a/report.txt", "b/report.txt", "history/old.csv", "new.csv.part", "Thumbs.db"):
        store.write_bytes(f"north/{name}", name.encode())
    return store


def list_names(directory):
    return sorted(file.name for file in directory.list_files())


def test_nightly_directory_excludes_history_and_ignored_files(inbox_store, tmp_path):
    directory = Inbox(inbox_store, ObjectStore(str(tmp_path))).get_nightly_directory("north")
    assert list_names(directory) == ["a/report.txt", "b/report.txt"]


def test_directory_uri_includes_history(inbox_store):
    directory = InputDirectory.from_uri(inbox_store.get_uri("north"))
    assert list_names(directory) == ["a/report.txt", "b/report.txt", "history/old.csv"]


def test_file_uri_lists_only_that_file(inbox_store):
    directory = InputDirectory.from_uri(inbox_store.get_uri("north/a/report.txt"))
    (file,) = directory.list_files()
    with directory.open_file(file) as stream:
        assert stream.read() == b"a/report.txt"


@pytest.fixture
def north_path(inbox_store):
    inbox_store.write_bytes("south/other.csv", b"")
    return Path(inbox_store.get_uri("north"))


def list_nightly_files(inbox_store):
    directory = Inbox(inbox_store, inbox_store).get_nightly_directory("north")
    return directory, {file.name: file for file in directory.list_files()}


@pytest.mark.parametrize("target", ["../south", "..", "missing"])
def test_link_that_is_not_followed_is_listed_with_a_reason(inbox_store, north_path, target):
    (north_path / "link").symlink_to(target)
    directory, files = list_nightly_files(inbox_store)
    assert sorted(files) == ["a/report.txt", "b/report.txt", "link"]
    with pytest.raises(InputError, match="symbolic link"):
        directory.open_file(files["link"])


def test_link_to_a_listed_directory_is_omitted(inbox_store, north_path):
    (north_path / "latest").symlink_to("b")
    assert sorted(list_nightly_files(inbox_store)[1]) == ["a/report.txt", "b/report.txt"]


def test_link_to_a_file_has_the_signature_of_its_target(inbox_store, north_path):
    (north_path / "link.txt").symlink_to("a/report.txt")
    directory, files = list_nightly_files(inbox_store)
    assert not directory.has_changed(files["link.txt"])


def test_institution_directory_may_be_a_link(inbox_store, tmp_path):
    (tmp_path / "share").mkdir()
    (tmp_path / "share/a.csv").touch()
    (tmp_path / "inbox/east").symlink_to(tmp_path / "share")
    inbox = Inbox(inbox_store, inbox_store)
    assert inbox.list_institutions() == ["east", "north"]
    assert list_names(inbox.get_nightly_directory("east")) == ["a.csv"]
