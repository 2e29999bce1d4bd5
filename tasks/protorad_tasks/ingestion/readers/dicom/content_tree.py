"""The content tree of a DICOM Structured Report (PS3.3 C.17.3), and its rendering as text."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pydicom import Dataset

from protorad_tasks.ingestion.readers.assertions import (
    Assertion,
    format_assertion,
    format_coded_value,
    is_generic_title,
    parse_modifier,
)

# Codes of the DCM coding scheme.
PROCEDURE_CODE = "121058"
_LANGUAGE_CODE = "121049"
_TRACKING_IDENTIFIER_CODE = "112039"


@dataclass
class ContentItem:
    """One node of the tree.

    Attributes:
        code, title: The code value and the meaning of the concept name.
        value: The text, the measurement, or the meaning of the coded value.
        assertions: The presence and certainty modifiers, which are removed from `children`.
    """

    value_type: str
    relationship: str
    code: str
    title: str
    value: str
    value_code: str
    is_continuous: bool
    children: list[ContentItem] = field(default_factory=list)
    assertions: list[Assertion] = field(default_factory=list)

    @property
    def is_report_content(self) -> bool:
        """Exclude context items, which name the observer, the institution and the device."""
        if self.relationship.endswith("CONTEXT"):
            return self.code == _TRACKING_IDENTIFIER_CODE
        return self.code not in (_LANGUAGE_CODE, PROCEDURE_CODE)

    def iter_descendants(self) -> Iterator[ContentItem]:
        for child in self.children:
            yield child
            yield from child.iter_descendants()


def parse_tree(dataset: Dataset) -> ContentItem:
    item = ContentItem(
        value_type=get_text(dataset, "ValueType") or "CONTAINER",
        relationship=get_text(dataset, "RelationshipType"),
        code=_get_code(dataset, "ConceptNameCodeSequence"),
        title=get_meaning(dataset, "ConceptNameCodeSequence"),
        value=_get_value(dataset),
        value_code=_get_code(dataset, "ConceptCodeSequence"),
        is_continuous=dataset.get("ContinuityOfContent") == "CONTINUOUS",
    )
    _add_children(item, [parse_tree(child) for child in dataset.get("ContentSequence", [])])
    return item


def render_tree(parent: ContentItem) -> Iterator[str]:
    """Yield the lines of the content items below `parent`, depth first."""
    items = [item for item in parent.children if item.is_report_content]
    is_prose = parent.is_continuous and any(
        item.value_type == "TEXT" and item.relationship == "CONTAINS" for item in items
    )
    if is_prose:
        phrases = (_format_finding(item) if item.assertions else item.value for item in items)
        yield " ".join(filter(None, phrases))
    for item in items:
        if item.assertions:
            if not is_prose:
                yield f"{_format_finding(item)}."
            continue
        if item.value_type == "CONTAINER":
            yield f"\n{item.title}:" if item.title else ""
        elif item.value and not is_prose:
            yield _format_item(item, parent)
        yield from render_tree(item)


def get_text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    return "" if value is None else str(value).strip()


def get_meaning(dataset: Dataset, sequence: str) -> str:
    return "".join(get_text(code, "CodeMeaning") for code in dataset.get(sequence, [])[:1])


def _get_code(dataset: Dataset, sequence: str) -> str:
    return "".join(get_text(code, "CodeValue") for code in dataset.get(sequence, [])[:1])


def _get_value(dataset: Dataset) -> str:
    if measurements := dataset.get("MeasuredValueSequence"):
        unit = _get_code(measurements[0], "MeasurementUnitsCodeSequence")
        return f"{get_text(measurements[0], 'NumericValue')} {'' if unit == '1' else unit}".strip()
    return get_text(dataset, "TextValue") or get_meaning(dataset, "ConceptCodeSequence")


def _add_children(parent: ContentItem, children: list[ContentItem]) -> None:
    """Add each modifier to the `assertions` of its finding, and other items to `parent.children`.

    A modifier is normally a child of its finding. If it is a sibling, as in a measurement group, it
    modifies the preceding finding or, if there is none, the next one.
    """
    assertions = [parse_modifier(c.title, c.value, c.code, c.value_code) for c in children]
    candidate_indices = {
        index
        for index, child in enumerate(children)
        if parent.value_type == "CONTAINER"
        and child.value_type in ("CODE", "TEXT")
        and child.is_report_content
        and not assertions[index]
    }
    finding_indices = {
        index for index in candidate_indices if is_generic_title(children[index].title)
    }
    target: ContentItem | None = parent
    if parent.value_type == "CONTAINER" and (
        is_generic_title(parent.title) or not parent.relationship
    ):
        finding_indices = finding_indices or candidate_indices
        target = None  # neither the root nor a generic container names a finding
    if finding_indices:
        target = children[min(finding_indices)]
    for index, (child, assertion) in enumerate(zip(children, assertions, strict=True)):
        target = child if index in finding_indices else target
        if assertion and target:
            target.assertions.append(assertion)
        else:
            parent.children.append(child)


def _format_finding(item: ContentItem) -> str:
    """Return one phrase, so that the assertions also apply to the finding's site and properties."""
    phrase = format_assertion(item.title, item.value, item.assertions)
    details = ", ".join(filter(None, (line.strip(" \n.:") for line in render_tree(item))))
    return f"{phrase} ({details})" if details else phrase


def _format_item(item: ContentItem, parent: ContentItem) -> str:
    if item.value_type == "CODE" and not is_generic_title(item.title):
        return format_coded_value(item.title, item.value, item.value_code)
    # "Finding" under "Findings" is redundant, but "Pneumothorax: None" needs its title.
    is_redundant = parent.title.lower().startswith(item.title.lower())
    return item.value if is_redundant else f"{item.title}: {item.value}"
