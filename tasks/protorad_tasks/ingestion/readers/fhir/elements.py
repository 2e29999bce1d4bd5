"""Accessors for the elements of FHIR JSON, which may be missing or have the wrong type."""

from collections.abc import Iterable
from typing import Any

type Json = dict[str, Any]


def get_list(element: Json, key: str) -> list[Any]:
    """Return `element[key]` as a list, whether it is absent, a single value or a list."""
    value = element.get(key) or []
    return value if isinstance(value, list) else [value]


def get_string(element: Any, *path: str) -> str:
    """Return the string at `path`, or "" if there is none."""
    for key in path:
        element = element.get(key) if isinstance(element, dict) else None
    return element if isinstance(element, str) else ""


def select_keys(element: Json, keys: Iterable[str]) -> Json:
    """Return the non-empty elements among `keys`. A boolean `false` is not empty."""
    return {key: element[key] for key in keys if element.get(key) or element.get(key) is False}


def drop_empty_values(value: Any) -> Any:
    """Remove null and "" recursively. FHIR forbids them, but interface engines send them."""
    if isinstance(value, dict):
        return {
            key: drop_empty_values(item) for key, item in value.items() if item not in (None, "")
        }
    if isinstance(value, list):
        return [drop_empty_values(item) for item in value if item not in (None, "")]
    return value


def get_identifiers(element: Json) -> list[tuple[str, str]]:
    """Return the (assigning authority, value) of each `identifier` of a resource or a Reference."""
    return [
        (get_string(item, "system") or get_string(item, "assigner", "display"), value)
        for item in get_list(element, "identifier")
        if (value := get_string(item, "value"))
    ]


def split_reference(url: str) -> tuple[str, str]:
    """Return the resource type and ID of a relative or absolute `url`. A URN has no type."""
    *_, resource_type, resource_id = ["", *url.partition("/_history/")[0].split("/")]
    return resource_type, resource_id
