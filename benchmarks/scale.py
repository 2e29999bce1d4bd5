"""Time backfills of two sizes, a nightly run after each, and the commands that read the lake.

The reports are synthetic and distinct, and contain identifiers. No external data is needed.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import psutil

import protorad
from protorad import Finding
from protorad.demo.invent import EXAMS

from labelled_sets import print_markdown_table
from workspaces import BenchmarkDriver, ResourceUsage, generate_reports, start_s3_server

REPORTS_PER_FILE = 10_000
NIGHTLY_REPORT_COUNT = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--findings", type=int, choices=(1, 14, 25), default=14)
    parser.add_argument("--exams", nargs="+", choices=EXAMS, default=EXAMS)
    parser.add_argument("--s3", action="store_true", help="use moto's S3 server on loopback")
    parser.add_argument("--api", action="store_true", help="also time the Python API")
    arguments = parser.parse_args()
    if arguments.s3:
        start_s3_server()
    generate_rows = partial(generate_reports, exams=arguments.exams)
    findings = sorted(Finding.list_built_in(), key=get_finding_sort_key)[: arguments.findings]
    table = {}
    for size in arguments.sizes:
        with TemporaryDirectory() as directory:
            driver = BenchmarkDriver(Path(directory, "workspace"), s3=arguments.s3)
            driver.fit_models(findings)
            for seed, offset in enumerate(range(0, size, REPORTS_PER_FILE), start=1):
                reports = generate_rows(min(REPORTS_PER_FILE, size - offset), seed)
                driver.write_inbox_file(f"north/history/{seed}.csv", reports, wait=False)
            driver.run_command("nightly")  # creates Prefect's database
            usages = measure_commands(
                driver, generate_rows(NIGHTLY_REPORT_COUNT, 0), Path(directory)
            )
            if arguments.api:
                usages |= measure_api_calls(generate_rows(size, 0), findings[0])
            files = driver.workspace.lake_store.list_files("").values()
            lake_bytes = sum(file["size"] for file in files)
            print(f"{size:,} reports: a lake of {lake_bytes / 1e6:,.0f} MB", flush=True)
        table["Command"] = list(usages)
        table[f"Seconds, {size:,}"] = [round(usage.seconds, 2) for usage in usages.values()]
        table[f"GB, {size:,}"] = [round(usage.gigabytes, 2) for usage in usages.values()]
    first, last = (pl.col(f"Seconds, {arguments.sizes[index]:,}") for index in (0, -1))
    results = pl.DataFrame(table).with_columns(Growth=last / first)
    print_markdown_table("Start-up included; GB is the largest process's peak", results)


def get_finding_sort_key(name: str) -> tuple[bool, ...]:
    """Put the 14 chest X-ray findings first, and the shoulder's last: no report here has one."""
    finding = Finding.load(name)
    return (
        name != "pleural_effusion",
        finding.grouping != "mentions",
        finding.body_part == "shoulder",
    )


def measure_commands(
    driver: BenchmarkDriver, reports: pl.DataFrame, output_directory: Path
) -> dict[str, ResourceUsage]:
    usages = {"backfill": driver.run_command("backfill", "north")}
    print(f"Backfilled in {usages['backfill'].seconds:.0f} s", flush=True)
    assert driver.workspace.open_commit_log("north").count_reports().quarantined == 0
    driver.write_inbox_file("north/night.csv", reports)
    sheet_path = output_directory / "sheet.csv"
    commands = {
        f"nightly, {reports.height:,} reports": ["nightly"],
        "status": ["status"],
        "drift": ["drift"],
        "export": ["export", output_directory / "labels.parquet"],
        "explain": ["explain", reports["report_id"][0]],
        "review export": ["review", "export", "pleural_effusion", sheet_path, "--audit", 300],
        "erase": [
            "erase",
            "--institution",
            "north",
            "--patient",
            reports["patient_id"][0],
            "--yes",
        ],
    }
    return usages | {name: driver.run_command(*arguments) for name, arguments in commands.items()}


def measure_api_calls(reports: pl.DataFrame, finding: str) -> dict[str, ResourceUsage]:
    """Time the calls in this process, so import time is excluded."""
    functions = {
        "deidentify()": protorad.deidentify,
        "segment()": partial(protorad.segment, finding=finding),
        "label()": protorad.fit(finding).label,
    }
    usages = {}
    for name, function in functions.items():
        start_time = time.perf_counter()
        function(reports)
        seconds = time.perf_counter() - start_time
        usages[name] = ResourceUsage(seconds, psutil.Process().memory_info().rss / 1e9)
    return usages


if __name__ == "__main__":
    main()
