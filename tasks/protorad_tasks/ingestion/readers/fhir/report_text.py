"""The text of a FHIR DiagnosticReport, from whichever of its elements the sender uses."""

from collections.abc import Iterator, Sequence

from fhir.resources.R4B.attachment import Attachment

from protorad_tasks.ingestion.readers.assertions import (
    format_assertion,
    format_coded_value,
    parse_modifier,
)
from protorad_tasks.ingestion.readers.attachments import add_attachment, convert_markup
from protorad_tasks.ingestion.readers.fhir.elements import Json, get_list, get_string, select_keys
from protorad_tasks.ingestion.readers.fhir.references import ResourceLookup, resolve_reference
from protorad_tasks.ingestion.readers.message import Message
from protorad_tasks.ingestion.status import CANCELLED, parse_status

_URL_PROBLEM = "the report is at a URL, which is never fetched; send `data`"
_NO_TEXT_PROBLEM = (
    "the report has neither `presentedForm`, `conclusion` nor a `result` with text; "
    "send one of them"
)


def add_report_text(message: Message, report: Json, lookups: Sequence[ResourceLookup]) -> None:
    """Append the first rendition of the report that has text, then `conclusion` and `note`."""
    message.no_text_reason = _NO_TEXT_PROBLEM
    for form in get_list(report, "presentedForm"):
        _add_presented_form(message, form, lookups)
    if not message.text:
        composition = resolve_reference(report.get("composition") or {}, lookups)
        message.append_text(
            "\n".join(_render_sections(composition))
            or "\n".join(_render_results(get_list(report, "result"), lookups, visited=set()))
            or _render_additional_narrative(report)
        )
    message.append_text(get_string(report, "conclusion"), "CONCLUSION: ")
    if message.text:  # a note alone is not a report
        for note in get_list(report, "note"):
            message.append_text(get_string(note, "text"), "COMMENT: ")


def _add_presented_form(message: Message, form: Json, lookups: Sequence[ResourceLookup]) -> None:
    if not form.get("data"):
        form = form | resolve_reference({"reference": form.get("url")}, lookups)  # a Binary
    attachment = Attachment.model_validate(select_keys(form, ("contentType", "data")))
    if attachment.data:
        add_attachment(message, attachment.data, attachment.contentType or "")
    elif form.get("url"):
        message.no_text_reason = _URL_PROBLEM


def _render_additional_narrative(report: Json) -> str:
    """Any other narrative is generated from the elements, and so contains no findings."""
    is_additional = get_string(report, "text", "status") == "additional"
    return _render_narrative(report) if is_additional else ""


def _render_narrative(element: Json) -> str:
    return convert_markup(get_string(element, "text", "div"), is_html=True).strip()


def _render_sections(parent: Json) -> Iterator[str]:
    for section in get_list(parent, "section"):
        lines = list(filter(None, (_render_narrative(section), *_render_sections(section))))
        if lines and (title := get_string(section, "title")):
            yield f"{title}:"
        yield from lines


def _render_results(
    references: list[Json], lookups: Sequence[ResourceLookup], visited: set[int]
) -> Iterator[str]:
    """Yield the lines of each Observation and its members. `visited` prevents cycles."""
    for reference in references:
        result = resolve_reference(reference, lookups)
        is_cancelled = parse_status(get_string(result, "status")) == CANCELLED
        if not result or is_cancelled or id(result) in visited:
            continue
        visited.add(id(result))
        yield from _render_observation(result, get_string(reference, "display"))
        yield from _render_results(get_list(result, "hasMember"), lookups, visited)


def _render_observation(observation: Json, default_title: str) -> Iterator[str]:
    assertions = []
    components = []
    for component in get_list(observation, "component"):
        title_code = _get_coding(component.get("code") or {}, "code")
        value, value_code = _get_value(component)
        if assertion := parse_modifier(_get_title(component), value, title_code, value_code):
            assertions.append(assertion)
        elif value:
            components.append(_format_value(component))
    if assertions:
        title = _get_title(observation, default_title)
        phrase = format_assertion(title, _get_value(observation)[0], assertions)
        yield f"{phrase} ({', '.join(components)})." if components else f"{phrase}."
    else:
        yield from filter(None, (_format_value(observation, default_title), *components))


def _format_value(observation: Json, default_title: str = "") -> str:
    title = _get_title(observation, default_title)
    value, value_code = _get_value(observation)
    if value and "valueString" not in observation:
        return format_coded_value(title, value, value_code)
    return f"{title}: {value}" if title and value else value


def _get_title(observation: Json, default_title: str = "") -> str:
    code = observation.get("code") or {}
    return get_string(code, "text") or default_title or _get_coding(code, "display")


def _get_value(observation: Json) -> tuple[str, str]:
    """Return the value as text, and its code if it has one. A quantity has no text."""
    if isinstance(flag := observation.get("valueBoolean"), bool):
        return "Yes" if flag else "No", ""
    concept = observation.get("valueCodeableConcept") or {}
    text = get_string(observation, "valueString") or get_string(concept, "text")
    return text or _get_coding(concept, "display"), _get_coding(concept, "code")


def _get_coding(concept: Json, key: str) -> str:
    return next(filter(None, (get_string(item, key) for item in get_list(concept, "coding"))), "")
