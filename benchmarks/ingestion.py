"""Time each input format at a usual size and at ten times that size.

python benchmarks/ingestion.py [--reports N]

The CPU time covers listing, reading, normalizing and validating the rows, as in a run, but not
de-identification or labelling. A growth ratio near 10 means linear time.
"""

import argparse
import base64
import csv
import io
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from protorad_tasks.ingestion.batching import iter_batches, scan_files
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS
from protorad_tasks.ingestion.readers.formats import build_row_frame
from protorad_tasks.ingestion.rows import flag_invalid_rows, normalize_rows

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.files import build_pdf, build_xls, build_zip
from support.messages import build_mdm

type Reports = dict[str, list[str]]  # each report's lines, by its ID
type Files = dict[str, bytes]

BATCH_SIZE = 5000


def generate_reports(report_count: int) -> Reports:
    return {
        f"A{100_000 + index}": [
            "HISTORY: Cough and fever for three days.",
            "TECHNIQUE: Frontal and lateral radiographs of the chest.",
            f"FINDINGS: There is a small right pleural effusion, on image {index}.",
            "The heart size is normal. The lungs are otherwise clear. No pneumothorax.",
            "IMPRESSION: Small right pleural effusion.",
        ]
        for index in range(report_count)
    }


def encode_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([header, *rows])
    return buffer.getvalue().encode()


def encode_json_lines(records: Iterable[object]) -> bytes:
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def join_lines(reports: Reports, separator: str = "\n") -> list[tuple[str, str]]:
    return [(report_id, separator.join(lines)) for report_id, lines in reports.items()]


def build_plain_csv(reports: Reports) -> Files:
    return {"r.csv": encode_csv(("accession", "text"), join_lines(reports))}


def build_multi_row_csv(reports: Reports) -> Files:
    """Sort by line number, so that every report is incomplete until the end of the file."""
    rows = [(id_, *line) for id_, lines in reports.items() for line in enumerate(lines, start=1)]
    return {"r.csv": encode_csv(("accession", "line", "text"), sorted(rows, key=lambda r: r[1]))}


def build_section_csv(reports: Reports) -> Files:
    header = ("accession", "history", "technique", "findings", "impression")
    rows = (
        (report_id, *(line.partition(": ")[2] for line in lines if ": " in line))
        for report_id, lines in reports.items()
    )
    return {"r.csv": encode_csv(header, rows)}


def build_text_archive(reports: Reports) -> Files:
    return {"r.zip": build_zip({f"{id_}.txt": text for id_, text in join_lines(reports)})}


def build_workbook(reports: Reports) -> Files:
    return {"r.xls": build_xls([("accession", "text"), *join_lines(reports)])}


def build_pdf_files(reports: Reports) -> Files:
    return {f"{report_id}.pdf": build_pdf(text) for report_id, text in join_lines(reports)}


def build_wrapped_json(reports: Reports) -> Files:
    records = [{"study": {"accession": id_}, "text": text} for id_, text in join_lines(reports)]
    return {"r.json": json.dumps({"data": {"reports": records}}).encode()}


def build_rtf_csv(reports: Reports) -> Files:
    rows = ((id_, rf"{{\rtf1\ansi {text}}}") for id_, text in join_lines(reports, r"\par "))
    return {"r.csv": encode_csv(("accession", "text"), rows)}


def build_mdm_file(reports: Reports) -> Files:
    messages = (build_mdm("T02", text, id_=id_) for id_, text in join_lines(reports, "~"))
    return {"r.hl7": "".join(messages).encode()}


def build_bulk_export(reports: Reports) -> Files:
    patients = (
        {"resourceType": "Patient", "id": f"p{id_}", "name": [{"family": "Quillfeather"}]}
        for id_ in reports
    )
    resources = (
        {
            "resourceType": "DiagnosticReport",
            "id": report_id,
            "status": "final",
            "code": {"text": "XR chest"},
            "subject": {"reference": f"Patient/p{report_id}"},
            "presentedForm": [
                {"contentType": "text/plain", "data": base64.b64encode(text.encode()).decode()}
            ],
        }
        for report_id, text in join_lines(reports)
    )
    return {
        "Patient.ndjson": encode_json_lines(patients),
        "DiagnosticReport.ndjson": encode_json_lines(resources),
    }


BUILDERS: dict[str, Callable[[Reports], Files]] = {
    "CSV": build_plain_csv,
    "CSV, a row per line": build_multi_row_csv,
    "CSV, section columns": build_section_csv,
    "CSV, RTF cells": build_rtf_csv,
    "zip of text files": build_text_archive,
    "xls": build_workbook,
    "PDF files": build_pdf_files,
    "wrapped JSON": build_wrapped_json,
    "HL7 MDM": build_mdm_file,
    "FHIR bulk export": build_bulk_export,
}


def measure_cpu_seconds(name: str, report_count: int) -> float:
    """Exit unless the input of the builder `name` yields exactly `report_count` valid rows."""
    with tempfile.TemporaryDirectory() as directory:
        for file_name, content in BUILDERS[name](generate_reports(report_count)).items():
            Path(directory, file_name).write_bytes(content)
        start_time = time.process_time()
        sources, errors = scan_files(directory, REPORT_COLUMNS)
        valid_count = 0
        for batch in iter_batches(sources, BATCH_SIZE):
            rows = flag_invalid_rows(normalize_rows(build_row_frame(batch.rows, REPORT_COLUMNS)))
            valid_count += rows["problem"].null_count()
        seconds = time.process_time() - start_time
    if errors or valid_count != report_count:
        sys.exit(f"{name}: {valid_count} of {report_count} reports are valid. Errors: {errors}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=300, metavar="N", help="the usual size")
    report_count = parser.parse_args().reports
    sizes = (report_count, 10 * report_count)
    print(f"{'CPU seconds for reports':24}{sizes[0]:8,}{sizes[1]:8,}{'ratio':>8}")
    for name in BUILDERS:
        measure_cpu_seconds(name, 1)  # imports the reader's libraries
        usual, large = (measure_cpu_seconds(name, size) for size in sizes)
        print(f"{name:24}{usual:8.2f}{large:8.2f}{large / usual:8.1f}", flush=True)


if __name__ == "__main__":
    main()
