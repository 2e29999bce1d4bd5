"""Small files that expand enormously are read or rejected quickly, and in little memory."""

import json
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MAX_ADDITIONAL_BYTES = 300 << 20
MAX_CPU_SECONDS = 3  # several times the usual duration, and a fraction of the unbounded one
# RLIMIT_DATA counts address space that the allocators only reserve, so it is just a backstop.
SCRIPT = """
import json, resource, sys, time
from pathlib import Path
from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import excel
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS
from protorad_tasks.ingestion.readers.formats import read_rows

resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
def get_peak_bytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) << 10
results = {}
initial_bytes = get_peak_bytes()
for path in Path(sys.argv[1]).iterdir():
    start = time.process_time()
    try:
        outcome = [row[1] for row in read_rows(path.open("rb"), path.name, REPORT_COLUMNS)]
    except InputError as error:
        outcome = str(error)
    results[path.name] = outcome, time.process_time() - start, get_peak_bytes() - initial_bytes
print(json.dumps(results))
"""
FILE_NAMES = ["repeated.parquet", "categorical.parquet", "one_large.parquet", "wide.xlsx"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def write_parquet(path, indices, **options):
    texts = pa.DictionaryArray.from_arrays(pa.array(indices), ["Clear.", "No effusion. " * 160_000])
    table = pa.table({"report_id": [f"A{index}" for index in range(len(indices))], "text": texts})
    pq.write_table(table, path, compression="zstd", write_statistics=False, **options)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("expansion")
    write_parquet(directory / "repeated.parquet", [1] * 2000, store_schema=False)
    write_parquet(directory / "categorical.parquet", [1] * 2000)
    write_parquet(directory / "one_large.parquet", [0, 1, 0], store_schema=False)
    workbook = openpyxl.Workbook()
    workbook.active.append(["report_id", "text"])
    for index in range(1000):
        workbook.active.append([f"A{index}", "Clear."])
    for address in ("XFD1", "XFD1048576"):
        workbook.active[address].number_format = "0"
    workbook.save(directory / "wide.xlsx")
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, directory])
    return json.loads(output)


@pytest.mark.parametrize("file_name", FILE_NAMES)
def test_time_and_memory_are_bounded(results, file_name):
    _, cpu_seconds, additional_bytes = results[file_name]
    assert cpu_seconds < MAX_CPU_SECONDS
    assert additional_bytes < MAX_ADDITIONAL_BYTES


@pytest.mark.parametrize("file_name", FILE_NAMES[:2])
def test_parquet_that_expands_beyond_the_limit_is_rejected(results, file_name):
    assert "decompresses to more than 256 MiB" in results[file_name][0]


def test_one_oversized_parquet_value_invalidates_only_its_row(results):
    assert [bool(problem) for problem in results["one_large.parquet"][0]] == [False, True, False]


def test_workbook_with_formatted_empty_cells_is_read(results):
    assert results["wide.xlsx"][0] == [None] * 1000
