"""Classification of an exam's DICOM documents, of which only one is the radiologist's report.

Scanners, sonographers and analysis software use the same SOP classes and accession number as the
radiologist, so only a document's title, author and content distinguish them.
"""

import re
from enum import Enum, auto

from pydicom import Dataset

from protorad_tasks.ingestion.readers.assertions import normalize_meaning
from protorad_tasks.ingestion.readers.dicom.content_tree import ContentItem, get_text


class DocumentKind(Enum):
    REPORT = auto()
    ADDENDUM = auto()
    SUPPLEMENT = auto()  # has findings or measurements, but is not the exam's report
    TECHNICAL_RECORD = auto()  # has no findings


# The code values are from PS3.16.
_TECHNICAL_TITLE_CODES = (
    *("113701", "113500", "128401"),  # X-ray, radiopharmaceutical and patient radiation dose
    *("130182", "130227"),  # planned and performed imaging agent administration
    "121120",  # cath lab procedure log
)
# Accumulated dose data and irradiation events, which also occur under private titles.
_DOSE_SECTION_CODES = ("113702", "113706", "113811", "113819", "113502")
_SUPPLEMENT_TITLE_CODES = (
    *("126000", "126001", "126002", "126003"),  # measurement reports
    *("125000", "125100", "125195", "125196", "125197", "125200"),  # ultrasound procedures
    *("122120", "122291", "122292", "122325", "122600"),  # cardiovascular analyses
    *("111036", "112000", "112220"),  # CAD
)
_ADDENDUM_CODES = ("121078", "55107-7")
_ADDENDED_REPORT_CODE = "121361"  # a purpose of reference
_OBSERVER_TYPE_CODE = "121005"
_DEVICE_CODE = "121007"
_OBSERVER_ROLE_CODES = ("121010", "121011")

_TECHNICAL_TITLE = re.compile(
    r"(?<!low )\b(?:radiation dose|dose (?:report|record|summary|sheet|information|sr))\b"
    r"|\b(?:patient protocol|protocol report|procedure log|consent|requisition|questionnaire)\b"
)
_TECHNOLOGIST = re.compile(r"\b(?:sonographer|technologist|technician|radiographer|tech)s?\b")
_PHYSICIAN = re.compile(r"physician|radiologist|attending|resident|fellow|consultant")
_SUPPLEMENT_TITLE = re.compile(
    rf"{_TECHNOLOGIST.pattern}|\b(?:work ?sheets?|measurements?|ai|cad (?:report|results?))\b"
)
_INTERPRETATION_TITLE = re.compile(
    r"(?:\w+ )?(?:findings?|impressions?|conclusions?|diagnosis|interpretation|report(?: text)?)"
)
_ANNOTATION_TITLE = re.compile(r"\b(?:comments?|identifier|label|name)\b")
_INTERPRETATION_HEADING = re.compile(r"^\W*(?:impression|conclusion)s?\b", re.I | re.MULTILINE)


def classify_structured_report(document: Dataset, root: ContentItem) -> DocumentKind:
    if kind := _classify_by_title(document, root):
        return kind
    has_interpretation = _has_interpretation(root, root)
    if not has_interpretation and any(item.code in _DOSE_SECTION_CODES for item in root.children):
        return DocumentKind.TECHNICAL_RECORD
    if _is_authored_by_technologist_or_device(document, root):
        return DocumentKind.SUPPLEMENT
    if _is_addendum(document, root):
        return DocumentKind.ADDENDUM
    if not has_interpretation and any(item.value_type == "NUM" for item in root.iter_descendants()):
        return DocumentKind.SUPPLEMENT
    return DocumentKind.REPORT


def classify_encapsulated_document(document: Dataset, root: ContentItem, text: str) -> DocumentKind:
    """Any paperwork can be encapsulated, so a report needs an impression or a conclusion."""
    if kind := _classify_by_title(document, root):
        return kind
    if _is_addendum(document, root):
        return DocumentKind.ADDENDUM
    return DocumentKind.REPORT if _INTERPRETATION_HEADING.search(text) else DocumentKind.SUPPLEMENT


def _classify_by_title(document: Dataset, root: ContentItem) -> DocumentKind | None:
    title = _get_title(document, root)
    if root.code in _TECHNICAL_TITLE_CODES or _TECHNICAL_TITLE.search(title):
        return DocumentKind.TECHNICAL_RECORD
    if root.code in _SUPPLEMENT_TITLE_CODES or _SUPPLEMENT_TITLE.search(title):
        return DocumentKind.SUPPLEMENT
    return None


def _get_title(document: Dataset, root: ContentItem) -> str:
    titles = (get_text(document, keyword) for keyword in ("DocumentTitle", "SeriesDescription"))
    return "; ".join(map(normalize_meaning, (root.title, *titles)))


def _is_addendum(document: Dataset, root: ContentItem) -> bool:
    """Whether the document is declared or headed as an addendum, and does not repeat its report."""
    has_preceding_report = False
    for item in root.children:
        if item.code in _ADDENDUM_CODES or "addend" in item.title.lower():
            return not has_preceding_report
        has_preceding_report |= _has_interpretation(item, root)
    return (
        root.code in _ADDENDUM_CODES
        or "addend" in _get_title(document, root)
        or any(
            element.keyword == "CodeValue" and element.value == _ADDENDED_REPORT_CODE
            for keyword in ("PredecessorDocumentsSequence", "ReferencedInstanceSequence")
            for reference in document.get(keyword, [])
            for element in reference.iterall()
        )
    )


def _has_interpretation(item: ContentItem, parent: ContentItem) -> bool:
    """Whether `item` is or contains a finding or an impression, as opposed to a measurement."""
    if not item.is_report_content:
        return False
    title = normalize_meaning(item.title)
    if item.value_type in ("TEXT", "CODE") and _INTERPRETATION_TITLE.fullmatch(title):
        return True
    if item.value_type == "TEXT" and parent.relationship and not _ANNOTATION_TITLE.search(title):
        return bool(_INTERPRETATION_TITLE.fullmatch(normalize_meaning(parent.title)))
    return any(_has_interpretation(child, item) for child in item.children)


def _is_authored_by_technologist_or_device(document: Dataset, root: ContentItem) -> bool:
    """Whether the root's observers include no one else. A physician's report may list them too."""
    observer_types = {item.value_code for item in root.children if item.code == _OBSERVER_TYPE_CODE}
    if observer_types == {_DEVICE_CODE} and document.get("VerificationFlag") != "VERIFIED":
        return True
    roles = [item.value.lower() for item in root.children if item.code in _OBSERVER_ROLE_CODES]
    return any(map(_TECHNOLOGIST.search, roles)) and not any(map(_PHYSICIAN.search, roles))
