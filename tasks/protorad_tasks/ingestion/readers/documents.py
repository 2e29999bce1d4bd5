"""Reports in free text: which ID a document has, and whether it holds one report or several."""

import re
from collections import Counter
from itertools import pairwise
from posixpath import basename

from protorad_tasks.ingestion.readers.message import Message

SEVERAL_REPORTS_PROBLEM = (
    "the file holds several reports that cannot be separated; send one report per file, or start "
    "each on a new page with an `Accession:` line"
)
_ID_SUFFIX = (
    r"\.?[ \t]*+(?:(?:number|num|nbr|no|id)\.?[ \t]*+)?[:#][:# \t]*+(?=[\w.-]*\d)([\w.-]*\w)"
)
_ACCESSION = re.compile(rf"\b(?:accession|acc|report(?= ?(?:id|n|#))){_ID_SUFFIX}", re.IGNORECASE)
_PATIENT_ID = re.compile(rf"\b(?:mrn|medical record|patient(?= id)){_ID_SUFFIX}", re.IGNORECASE)
_PRIOR_EXAM_LINE = re.compile(
    r"^(?![ \t]*(?:acc|mrn)).{0,80}?\b(?:compar|priors?\b|previous).*", re.IGNORECASE | re.MULTILINE
)
_REPORT_BODY = re.compile(r"[A-Za-z]{4}\.(?:\s|$)|(?i:findings|impression)")
_LEADING_LABEL = re.compile(r"[\s=*_-]*+([A-Za-z][A-Za-z #]{0,30}:)")
_SECTION_HEADING = re.compile(
    r"(?:^|\f)[ \t]*(findings|impression|addendum)[ \t]*(?::|\r?$)", re.IGNORECASE | re.MULTILINE
)


def split_reports(text: str, path: str) -> list[Message]:
    """Return the reports of the document at `path`, which has no suffix.

    A single report's ID is `path`, because files in different directories may be unrelated. It is
    the file name alone if the text confirms that to be its accession number. Each of several
    reports is identified by its accession number.
    """
    name = basename(path)
    if not _has_several_reports(text):
        return [Message(name if name in _list_ids(_ACCESSION, text) else path, text, ids=[name])]
    # Reports start on a new page, or else with the label that the file starts with.
    label = _LEADING_LABEL.match(text)
    separator = rf"(?m)^(?=[ \t]*{re.escape(label[1])})" if label and "\f" not in text else "\f"
    groups: list[tuple[str, list[str]]] = []
    for part in filter(str.strip, re.split(separator, text)):
        accession = next(iter(_list_ids(_ACCESSION, part)), "")
        if not groups or accession not in ("", groups[-1][0]):
            groups.append((accession, []))
        groups[-1][1].append(part)
    if groups and not _REPORT_BODY.search("".join(groups[0][1])) and not groups[0][0]:
        del groups[0]  # a cover page or a rule
    reports = [Message(accession, "\n".join(parts).strip()) for accession, parts in groups]
    if not reports or any(not r.report_id or _has_several_reports(r.text) for r in reports):
        return [Message(path, problem=SEVERAL_REPORTS_PROBLEM)]
    return reports


def _has_several_reports(text: str) -> bool:
    """One report may list linked accession numbers, repeat its header, or cover several exams."""
    text = _PRIOR_EXAM_LINE.sub("", text)
    for pattern in (_ACCESSION, _PATIENT_ID):
        seen_ids = set()
        for previous, match in pairwise(pattern.finditer(text)):
            seen_ids.add(previous[1])
            if match[1] not in seen_ids and _REPORT_BODY.search(
                text, previous.end(), match.start()
            ):
                return True
    headings = Counter(heading.lower() for heading in _SECTION_HEADING.findall(text))
    repeats_sections = min(headings["findings"], headings["impression"]) > 1
    has_id = _ACCESSION.search(text) or _PATIENT_ID.search(text)
    return repeats_sections and not headings["addendum"] and not has_id


def _list_ids(pattern: re.Pattern[str], text: str) -> list[str]:
    return pattern.findall(_PRIOR_EXAM_LINE.sub("", text))
