import subprocess
import sys

import pytest


def read_variable_after_import(package, name, environment):
    code = f"import os, {package}; print(os.environ[{name!r}])"
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip()


# A Prefect or Dask worker imports a flow or a task without importing `protorad`.
@pytest.mark.parametrize("package", ["protorad", "protorad_flows", "protorad_tasks"])
def test_import_disables_telemetry(package):
    assert read_variable_after_import(package, "GX_ANALYTICS_ENABLED", {}) == "false"


def test_hub_timeout_that_would_overflow_is_capped():
    environment = {"HF_HUB_ETAG_TIMEOUT": "1500000000"}
    assert read_variable_after_import("protorad", "HF_HUB_ETAG_TIMEOUT", environment) == "86400"
