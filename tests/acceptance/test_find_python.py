"""infra/find_python.sh, on a PATH that holds only the programs that each test provides."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT

VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.fixture
def bin_directory(tmp_path):
    for name in ("cat", "dirname", "mktemp", "rm"):
        (tmp_path / name).symlink_to(shutil.which(name))
    write_script(tmp_path / "python3", "exit 1")  # another version, which cannot install uv
    return tmp_path


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def find_python(bin_directory):
    script = ROOT / "infra/find_python.sh"
    return subprocess.run(script, env={"PATH": bin_directory}, capture_output=True, text=True)


def test_versioned_interpreter_is_preferred_to_python3(bin_directory):
    write_script(bin_directory / f"python{VERSION}", f'exec {sys.executable} "$@"')
    assert find_python(bin_directory).stdout == f"{sys.executable}\n"


def test_missing_interpreter_is_installed_with_uv(bin_directory):
    marker = bin_directory / "installed"
    body = f'if [ "$2" = install ]; then echo /uv/python > {marker}; else cat {marker}; fi'
    write_script(bin_directory / "uv", body)
    assert find_python(bin_directory).stdout == "/uv/python\n"


def test_failure_is_one_line_that_names_the_version(bin_directory):
    result = find_python(bin_directory)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert f"Python {VERSION}" in result.stderr
