import subprocess
import sys


def test_help_imports_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "protorad", "deidentify", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {"polars", "torch", "prefect", "spacy", "openpyxl"} & set(result.stderr.split())
