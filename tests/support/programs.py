"""Programs that some tests need."""

import os
import shutil
import sys
from glob import glob

import pytest

# Where .ci/run puts MinIO, and where Debian puts PostgreSQL.
_SEARCH_PATH = [
    f"{sys.prefix}/programs/bin",
    *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True),
]


def find_program(name):
    """Return its path. If it is missing, skip the test, or fail it under REQUIRE_PROGRAMS."""
    if path := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *_SEARCH_PATH])):
        return path
    abort_test = pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip
    abort_test(f"{name} is not installed; .ci/run shows how to get it")
