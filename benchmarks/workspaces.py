"""Temporary workspaces, synthetic reports and timed commands for the benchmarks."""

import logging
import math
import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import polars as pl
import psutil

from protorad import Finding
from protorad.demo.invent import EXAMS, STYLES, invent
from protorad.services.fitting import fit_findings
from protorad_storage.workspace import Workspace
from protorad_tasks.ingestion.pending_files import MIN_FILE_AGE_SECONDS

from labelled_sets import draw_examples, load_labelled_set, split_in_half


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    gigabytes: float  # the peak resident memory of the largest process


def measure_command(*command: object) -> ResourceUsage:
    start_time = time.perf_counter()
    peak_bytes = 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                process_tree = (parent, *parent.children(recursive=True))
                peak_bytes = max(peak_bytes, *(p.memory_info().rss for p in process_tree))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return ResourceUsage(time.perf_counter() - start_time, peak_bytes / 1e9)


class BenchmarkDriver:
    """Creates a workspace, and runs timed commands in it."""

    def __init__(self, directory: Path, *, s3: bool = False) -> None:
        prefix = f"s3://{_create_bucket()}/" if s3 else ""
        stores = {name: prefix + name for name in ("inbox", "restricted", "lake")}
        self.workspace = Workspace.create(directory, **stores)
        self.directory = directory

    def run_command(self, *arguments: object) -> ResourceUsage:
        return measure_command(sys.executable, "-m", "protorad", "-w", self.directory, *arguments)

    def fit_models(self, names: Sequence[str], examples: pl.DataFrame | None = None) -> None:
        path = None if examples is None else self.directory / "examples.csv"
        if path:
            examples.write_csv(path)
        list(fit_findings(self.workspace, list(map(Finding.load, names)), path, promote=False))

    def write_inbox_file(self, name: str, reports: pl.DataFrame, *, wait: bool = True) -> None:
        """With `wait`, return only when the file is old enough to be ingested."""
        self.workspace.inbox.store.write_bytes(name, reports.write_csv().encode())
        if wait:
            time.sleep(MIN_FILE_AGE_SECONDS)


def load_open_i(data_directory: Path) -> tuple[pl.DataFrame, list[str], pl.DataFrame]:
    """Return the reports, the 14 findings, and up to 16 examples per class of each."""
    reports, true_labels = load_labelled_set(data_directory, "openi")
    names = true_labels["finding"].unique().sort().to_list()
    pool, _ = split_in_half(reports, seed=0)
    examples = (draw_examples(pool, true_labels, Finding.load(n), 0, random=False) for n in names)
    return reports, names, pl.concat(examples)


def generate_reports(size: int, seed: int, exams: Sequence[str] = EXAMS) -> pl.DataFrame:
    """Return distinct synthetic reports with identifiers, in all styles."""
    batch_size = math.ceil(size / len(STYLES))
    rows = [
        report.to_row()
        for index, style in enumerate(STYLES)
        for report in invent(batch_size, seed=seed * len(STYLES) + index, style=style, exams=exams)
    ]
    return pl.DataFrame(rows).sample(size, shuffle=True, seed=0)


def make_sentences_unique(reports: pl.DataFrame) -> pl.DataFrame:
    """Append a distinct image number to every sentence, so that no cache applies."""
    numbers = count()

    def format_suffix(_: re.Match[str]) -> str:
        return " (series {}, image {}).".format(*divmod(next(numbers), 400))

    texts = [re.sub(r"(?<=[a-z]{3})\.(?=\s|$)", format_suffix, text) for text in reports["text"]]
    return reports.with_columns(text=pl.Series(texts))


def start_s3_server() -> None:
    """Start moto's server on loopback, and point the AWS environment variables at it."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    os.environ.update(
        AWS_ENDPOINT_URL="http://{}:{}".format(*server.get_host_and_port()),
        AWS_ACCESS_KEY_ID="benchmark",
        AWS_SECRET_ACCESS_KEY="benchmark",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
    )


def _create_bucket() -> str:
    import boto3

    name = f"benchmark-{uuid.uuid4().hex}"
    boto3.client("s3").create_bucket(Bucket=name)
    return name
