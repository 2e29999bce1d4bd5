"""De-identify a single text. `stage.py` is faster for many."""

from collections.abc import Sequence

from protorad_schemas.settings import DeidentificationSettings
from protorad_tasks.deidentification.detection import IdentifiedText, IdentifierDetector
from protorad_tasks.deidentification.spans import mask_spans


def deidentify_text(text: str, *, names: Sequence[str] = (), ids: Sequence[str] = ()) -> str:
    """Mask every identifier, under the default settings."""
    detector = IdentifierDetector(DeidentificationSettings())
    (spans,) = detector.find_identifiers([IdentifiedText(text, names, ids)])
    return mask_spans(text, spans)
