"""Extraction of a text's observations: what remains without headers, titles and placeholders."""

import re
from collections.abc import Iterator

import polars as pl

from protorad_schemas.exams import EXAM_BODY_PARTS, MODALITIES
from protorad_tasks.ingestion.content.blobs import URL
from protorad_tasks.ingestion.readers.cells import NULL_WORDS, is_null_like
from protorad_tasks.sentences.layout import CONTEXT_SECTIONS, Block, LayoutParser

# A placeholder sentence has one of these cues, and otherwise only administrative words. So
# "See scanned report" is a placeholder, and "Effusion, see CT report" is not.
_PLACEHOLDER_CUE = (
    r"see|refer|pending|awaiting|follows?|scanned|attach\w+|pacs|unavailable|available|blank|empty"
    r"|missing|null|nan|n/a|tb[acd]|placeholder|redacted|deleted|removed|dictat\w+|unreported"
    r"|reported|reports?|text|test|dummy|storage|archiv\w+|cancell?ed|performed|auto\w*|progress"
    r"|interpret\w+|read|result|results|data|transcri\w+|import\w*|outside|external|applicable"
)
_ADMINISTRATIVE_WORDS = """a above an and another are as at be been being below by can chart
    comparison complete completed copy details do document documentation documents done elsewhere
    emr enter entered epic exam examination facility file filed final finalised finalized for formal
    found from full further generated has have here hospital image images imaging in information
    insert intentionally into is issued it later left link loaded media medical no non not note
    notes of official on only operative or order original paper patient pdf please preliminary
    procedure provided purposes radiologist radiology record recorded reference reportable required
    ris scan sent separate separately shortly soon stored studies study system tab the there these
    this to type under uploaded use value via view viewed viewer was were will written yet"""
_TITLE_WORDS = """a am and angio angiogram angiography ap at bilateral contrast decubitus department
    diagnostic dose erect exam examination final for four frontal imaging iv l lat lateral left low
    lt min mobile non o oblique of on one only or pa plain pm port portable preliminary protocol r
    radiology report right routine rt scan screening series single spine standing study supine the
    thoracic three two upright v view views vw vws w with without wo"""
_PLACEHOLDER_VOCABULARY = frozenset(_ADMINISTRATIVE_WORDS.split())
_TITLE_VOCABULARY = frozenset(_TITLE_WORDS.split())
_EXAM_TERM = re.compile(rf"\b(?:{'|'.join((MODALITIES | EXAM_BODY_PARTS).values())})\b")
_CUE = re.compile(rf"\b(?:{_PLACEHOLDER_CUE})\b")
# "FINDINGS: None" is a normal report, so "None" is a missing value only as the whole text.
_MISSING_VALUES = NULL_WORDS - {"none"} | {"unknown", "undefined", "#value!", "#ref!", "#name?"}
_HEADER_FIELD = re.compile(
    r"(?:(?:patient|pt|exam|study|order|report|ordering|referring|attending|requesting) )?"
    r"(?:patient|name|id|mrn|dob|date(?: of \w+)?|time|sex|gender|age|acc(?:ession)?|account"
    r"|physician|provider|doctor|radiologist|location|status|phone)(?: (?:no|number))? ?[:#]"
    r"|(?:electronically )?(?:signed|dictated|reported|verified|transcribed|read|ordered) by\b"
    r"|page \d|end of report",
    re.IGNORECASE,
)
# A pick list or a field of a template, such as "[No/Small/Large]", "{{findings}}" or "XXX".
_TEMPLATE_FIELD = re.compile(r"\[[a-z ]+(?:[/|][a-z ]+)+\]|\{\{\w+\}\}|^\W*x{3,}\W*$|lorem ipsum")
# Without punctuation, a context section or a header line extends over the observations.
_OBSERVATION_CUE = re.compile(
    r"finding|impression|conclusion|\b(?:normal|unremarkable|clear|intact|nad|negative|shows?"
    r"|demonstrates?|reveals?|seen|there (?:is|are)|no (?!prior|previous|comparison|\d))\b",
    re.IGNORECASE,
)
_SENTENCE_BOUNDARY = re.compile(r"(?<=[^\W_]{2}[.!?;])(?<![DM]r\.)(?<!Mrs\.)(?<!Ms\.)\s*(?=\D)")


def has_evident_observation(text: pl.Expr) -> pl.Expr:
    """A vectorized prefilter: a main section starts with a word that only an observation has."""
    words = "normal|unremarkable|clear|intact|stable|acute|mild|moderate|small|there (?:is|are) no"
    return text.str.contains(rf"(?i)\b(?:findings|impression):[^:\[]*\b(?:{words})\b")


def extract_observations(text: str) -> list[str]:
    """Return the sentences that can state a finding. Any doubtful sentence is included."""
    text = URL.sub("", text)
    if is_null_like(text.strip(" .")):
        return []
    return [sentence for sentence in _iter_sentences(text) if _is_observation(sentence)]


def _iter_sentences(text: str) -> Iterator[str]:
    blocks = LayoutParser(text).blocks
    findings_index = next((i for i, block in enumerate(blocks) if _is_findings_heading(block)), 0)
    is_section_start = False
    for index, block in enumerate(blocks):
        is_context = block.section in CONTEXT_SECTIONS
        if block.section != "heading":
            sentences = [s for line in block.lines for s in _SENTENCE_BOUNDARY.split(line)]
            if index < findings_index and (is_context or block.paragraph == 0):  # or a letterhead
                sentences = list(filter(_OBSERVATION_CUE.search, sentences))
            elif is_context and is_section_start:
                # Observations without a heading can follow a context section's first sentence.
                first, *rest = sentences
                sentences = [*filter(_OBSERVATION_CUE.search, [first]), *rest]
            yield from sentences
        is_section_start = block.section == "heading"


def _is_findings_heading(block: Block) -> bool:
    return block.section == "heading" and bool(re.match(r"(?i)\W*finding", block.lines[0]))


def _is_observation(sentence: str) -> bool:
    sentence = sentence.strip()
    value = sentence.lower()
    if not re.search(r"[^\W\d_]", value) or value.strip(" .\"'[]*") in _MISSING_VALUES:
        return False
    if _HEADER_FIELD.match(sentence):
        return bool(_OBSERVATION_CUE.search(sentence))
    if _TEMPLATE_FIELD.search(value):
        return False
    remainder, cue_count = _CUE.subn(" ", value)
    remainder, term_count = _EXAM_TERM.subn(" ", remainder)
    words = set(re.findall(r"[^\W\d_]+", remainder)) - _TITLE_VOCABULARY
    if cue_count:
        return not words <= _PLACEHOLDER_VOCABULARY
    return bool(words) or not term_count
