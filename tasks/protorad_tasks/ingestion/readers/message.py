"""The record that the HL7, FHIR, DICOM and plain-text readers produce, and its conversion."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from protorad_schemas.errors import InputError
from protorad_schemas.exams import MODALITIES, match_vocabulary
from protorad_schemas.tables import OBSERVATION_SECTIONS
from protorad_tasks.ingestion.readers.cells import is_distinctive_id
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row, replace_surrogates
from protorad_tasks.ingestion.readers.limits import MAX_RAW_TEXT_LENGTH
from protorad_tasks.ingestion.status import CANCELLED, FINALIZED_WITHOUT_TEXT
from protorad_tasks.sentences.headings import split_at_headings

_MIN_RENDITION_WORD_COUNT = 20  # a shorter text can occur in a clinical question or a negation
_STATUSES_WITHOUT_TEXT = (CANCELLED, FINALIZED_WITHOUT_TEXT)


@dataclass
class Message:
    """One report from a message or document, as opposed to a table row.

    Attributes:
        patient_identifiers: The (assigning authority, value) of every identifier of the patient.
        version: The source's own version counter, if it has one.
        namespace: The system that assigned `report_id`, if the source names it.
        exam_names: Descriptions and codes of the exam, in order of preference.
        names: Every person name in the message, for de-identification.
        ids: Every ID in the message, for de-identification.
        problem: Why the report is invalid, even if it has text.
        no_text_reason: Which content was skipped. It becomes the problem if `text` is empty.
        row_number: Overrides the message's position in its file.
    """

    report_id: str = ""
    text: str = ""
    patient_id: str = ""
    patient_name: str = ""
    date: str = ""
    status: str | None = None
    patient_identifiers: list[tuple[str, str]] = field(default_factory=list)
    version: str = ""
    namespace: str = ""
    exam_names: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    problem: str | None = None
    no_text_reason: str | None = None
    row_number: int | None = None
    _normalized_text: str = ""

    def append_text(self, text: str, heading: str = "") -> None:
        """Append `text`, unless it is another rendition of the message's text.

        Of two renditions, the one that contains the other is kept. A short text is no rendition
        merely because its words occur earlier: "Pneumothorax." answers "Evaluate for pneumothorax".
        """
        if len(self.text) > MAX_RAW_TEXT_LENGTH:  # the row will be rejected, so skip the work
            return
        current_words = self._normalized_text or _normalize_words(self.text)
        words = _normalize_words(text)
        if not words or _contains_rendition(current_words, words):
            return
        if heading and _split_sentences(text) <= _collect_observations(self.text):
            return
        if not self.text or _contains_rendition(words, current_words):
            self.text = text.strip()
            self._normalized_text = words
        else:
            self.text += f"\n\n{heading}{text.strip()}"
            self._normalized_text = f"{current_words} {words}"


def convert_messages(messages: Iterable[Message], columns: ColumnSpec) -> Iterator[Row]:
    """Yield a row per message, numbered from 1."""
    if not columns.is_report_table:
        raise InputError("HL7, FHIR and DICOM files have no labels. Use a table, such as CSV.")
    for number, message in enumerate(messages, start=1):
        lacks_text = not message.text.strip() and message.status not in _STATUSES_WITHOUT_TEXT
        problem = message.problem or (message.no_text_reason if lacks_text else None)
        modalities = (name for name in message.exam_names if match_vocabulary(name, MODALITIES))
        values = {
            "report_id": message.report_id,
            "text": message.text,
            "patient_id": message.patient_id,
            "patient_identifiers": _join_distinct(
                f"{value}^{authority}" for authority, value in message.patient_identifiers if value
            ),
            "patient_name": message.patient_name,
            "report_date": message.date,
            "report_status": message.status or "",
            "report_version": message.version,
            "report_namespace": message.namespace,
            "body_part": "; ".join(filter(None, message.exam_names)),
            "modality": next(modalities, ""),
            "other_names": _join_distinct(message.names),
            "other_ids": _join_distinct(filter(is_distinctive_id, message.ids)),
        }
        cells = (replace_surrogates(values.get(name, "")) or None for name in columns.names)
        yield message.row_number or number, problem, *cells


def format_name(family: str = "", *given: str) -> str:
    """Return "Family, Given Middle", omitting empty parts."""
    return ", ".join(filter(None, (family.strip(), " ".join(" ".join(given).split()))))


@contextmanager
def require_extra(extra: str, format_title: str) -> Iterator[None]:
    """Convert a failed import of an optional parser to an InputError that names `extra`."""
    try:
        yield
    except ModuleNotFoundError:
        raise InputError(
            f"Reading {format_title} requires a parser that is not installed. "
            f"In protorad's source directory, run: pip install '.[{extra}]'."
        ) from None


def _contains_rendition(outer_words: str, inner_words: str) -> bool:
    is_long = inner_words.count(" ") + 1 >= _MIN_RENDITION_WORD_COUNT
    return outer_words == inner_words or (is_long and f" {inner_words} " in f" {outer_words} ")


def _collect_observations(text: str) -> set[str]:
    """Return the normalized sentences of `text`, without those of the history and the like."""
    sections: list[tuple[str, list[str]]] = [("preamble", [])]
    for line in text.splitlines():
        for section, part in split_at_headings(line):
            if section:
                sections.append((section, []))
            else:
                sections[-1][1].append(part)
    return {
        sentence
        for section, parts in sections
        if section in OBSERVATION_SECTIONS or len(sections) == 1
        for sentence in _split_sentences(" ".join(parts))
    }


def _split_sentences(text: str) -> set[str]:
    return set(filter(None, map(_normalize_words, re.split(r"\.\s", text))))


def _normalize_words(text: str) -> str:
    """Drop case and punctuation, except the question mark of "Pneumothorax?"."""
    return " ".join(re.findall(r"\w+|\?", text.casefold()))


def _join_distinct(values: Iterable[str]) -> str:
    return "\n".join(filter(None, dict.fromkeys(" ".join(value.split()) for value in values)))
