import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run_shell(prefect_url, tmp_path):
    """Run a bash script in `tmp_path` with this environment's programs, and return its output."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run_script(script, **variables):
        environment = os.environ | {"PATH": path, "PREFECT_API_URL": prefect_url} | variables
        command = ["bash", "-euo", "pipefail", "-c", script]
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    return run_script
