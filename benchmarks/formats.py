"""Check that public HL7 v2, FHIR and DICOM SR test files yield their reports.

python benchmarks/formats.py --data DIR

DIR/formats/SOURCES.md lists each file with its report count and a phrase that it contains.
"""

import argparse
import re
import sys
from pathlib import Path

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.local_table import read_local_table
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS
from protorad_tasks.ingestion.rows import flag_invalid_rows, normalize_rows

SOURCE_ROW = re.compile(r"^\| `([^`]+)` \|.*\| (\d+) \| `([^`]+)` \|$", re.MULTILINE)


def check_file(path: Path, expected_count: int, phrase: str) -> tuple[bool, str]:
    """Return whether the file passed, and a summary."""
    try:
        rows = flag_invalid_rows(normalize_rows(read_local_table(path, REPORT_COLUMNS, "input")))
    except InputError as error:
        return False, str(error)
    texts = rows.filter(rows["problem"].is_null())["text"]
    has_phrase = any(phrase in " ".join(text.split()) for text in texts)
    summary = f"{len(texts)} of {expected_count} reports; "
    summary += "phrase found" if has_phrase else "phrase missing"
    for problem, count in rows["problem"].drop_nulls().value_counts().rows():
        summary += f"; {count} rejected: {problem}"
    return has_phrase and len(texts) == expected_count, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    directory = parser.parse_args().data
    if (directory / "formats").is_dir():
        directory /= "formats"
    results = []
    for name, count, phrase in SOURCE_ROW.findall((directory / "SOURCES.md").read_text("utf-8")):
        passed, summary = check_file(directory / name, int(count), phrase)
        results.append(passed)
        print(f"{'ok' if passed else 'FAILED':7}{name:42}{summary}")
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
