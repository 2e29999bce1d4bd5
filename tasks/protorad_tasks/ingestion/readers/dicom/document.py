"""Reader for DICOM Structured Reports and encapsulated documents. A file is one report."""

import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import DataElement, RawDataElement

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.attachments import add_attachment
from protorad_tasks.ingestion.readers.dicom.content_tree import (
    PROCEDURE_CODE,
    ContentItem,
    get_meaning,
    get_text,
    parse_tree,
    render_tree,
)
from protorad_tasks.ingestion.readers.dicom.document_kind import (
    DocumentKind,
    classify_encapsulated_document,
    classify_structured_report,
)
from protorad_tasks.ingestion.readers.message import Message, format_name
from protorad_tasks.ingestion.status import ADDENDUM, CORRECTED, FINAL, PRELIMINARY

_REPORT_SOP_CLASSES = (
    *(uid.BasicTextSRStorage, uid.EnhancedSRStorage, uid.ExtensibleSRStorage),
    *(uid.ComprehensiveSRStorage, uid.Comprehensive3DSRStorage),
)
_ENCAPSULATED_SOP_CLASSES = (uid.EncapsulatedPDFStorage, uid.EncapsulatedCDAStorage)
_SR_SOP_CLASS_PREFIX = "1.2.840.10008.5.1.4.1.1.88."
_ID_KEYWORDS = (
    *("PatientID", "OtherPatientIDs", "AccessionNumber", "StudyID", "AdmissionID"),
    *("PlacerOrderNumberImagingServiceRequest", "FillerOrderNumberImagingServiceRequest"),
    "RequestedProcedureID",
)
_SUBJECT_ID_CODE = "121030"
_NOT_A_REPORT_PROBLEM = (
    "the DICOM document is a dose report, key object, CAD result or other record, and not a "
    "diagnostic report; exclude it from the export"
)
_MAX_DEFLATED_BYTES = limits.MAX_DOCUMENT_BYTES // 1024  # deflate's maximum ratio is about 1000
_UNDEFINED_LENGTH = 0xFFFFFFFF


def read_document(stream: BinaryIO) -> Message:
    limits.check_size(stream.seek(0, io.SEEK_END), limits.MAX_DOCUMENT_BYTES)
    stream.seek(0)
    content = stream.read()
    # pydicom inflates the entire file before its size can be checked.
    is_deflated = uid.DeflatedExplicitVRLittleEndian.encode() in content[:1024]
    if is_deflated and len(content) > _MAX_DEFLATED_BYTES:
        raise InputError("The deflated DICOM file is larger than 256 KiB. Send it uncompressed.")
    logging.getLogger("pydicom").disabled = True  # its log records and warnings quote values
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parse_report(pydicom.dcmread(io.BytesIO(content), stop_before_pixels=True))
    except InputError:
        raise
    except Exception:  # values are parsed on access, and a corrupt one can raise any exception
        raise InputError("The file is not DICOM, or is truncated. Export it again.") from None


def _parse_report(document: Dataset) -> Message:
    sop_class = document.SOPClassUID
    is_encapsulated = sop_class in _ENCAPSULATED_SOP_CLASSES
    if not is_encapsulated and not sop_class.startswith(_SR_SOP_CLASS_PREFIX):
        raise InputError(
            "The DICOM file is neither a Structured Report nor an encapsulated PDF or CDA "
            "document. Remove it."
        )
    _check_complete(document, "EncapsulatedDocument" if is_encapsulated else "ContentSequence")
    root = parse_tree(document)
    message = _parse_header(document, root)
    if is_encapsulated:
        content = document.get("EncapsulatedDocument") or b""
        content_type = get_text(document, "MIMETypeOfEncapsulatedDocument")
        add_attachment(message, content.removesuffix(b"\0"), content_type)  # padded to even length
        kind = classify_encapsulated_document(document, root, message.text)
    elif sop_class in _REPORT_SOP_CLASSES:
        message.text = "\n".join(render_tree(root))
        kind = classify_structured_report(document, root)
    else:
        kind = DocumentKind.TECHNICAL_RECORD
    message.report_id = _get_report_id(document, kind)
    message.status = _get_status(document, kind)
    if kind is DocumentKind.TECHNICAL_RECORD:
        message.problem = _NOT_A_REPORT_PROBLEM
    return message


def _check_complete(document: Dataset, keyword: str) -> None:
    """Raise EOFError if the element's value is truncated, which pydicom silently accepts."""
    raw = document.get_item(pydicom.tag.Tag(keyword))
    if isinstance(raw, RawDataElement) and len(raw.value or b"") < raw.length < _UNDEFINED_LENGTH:
        raise EOFError


def _parse_header(document: Dataset, root: ContentItem) -> Message:
    message = Message(
        patient_id=get_text(document, "PatientID"),
        patient_identifiers=list(_iter_patient_identifiers(document)),
        patient_name=_format_person(document.get("PatientName")),
        date=_get_date(document),
        exam_names=[
            get_text(document, "StudyDescription"),
            get_meaning(document, "ProcedureCodeSequence"),
            *(item.value for item in root.children if item.code == PROCEDURE_CODE),
            root.title,
            get_text(document, "BodyPartExamined"),
        ],
        ids=[item.value for item in root.iter_descendants() if item.code == _SUBJECT_ID_CODE],
        no_text_reason="the DICOM document has no text, codes or measurements",
    )
    for element in document.iterall():
        if element.VR == "PN":
            message.names += map(_format_person, _get_values(element))
        elif element.keyword in _ID_KEYWORDS:
            message.ids += map(str, _get_values(element))
    return message


def _iter_patient_identifiers(document: Dataset) -> Iterator[tuple[str, str]]:
    """Yield the issuer and the value of Patient ID and of each Other Patient ID."""
    for item in (document, *document.get("OtherPatientIDsSequence", [])):
        qualifiers = item.get("IssuerOfPatientIDQualifiersSequence") or [Dataset()]
        issuer = get_text(item, "IssuerOfPatientID") or get_text(qualifiers[0], "UniversalEntityID")
        yield issuer, get_text(item, "PatientID")
    if "OtherPatientIDs" in document:  # retired, and has no issuer
        yield from (("", str(value)) for value in _get_values(document["OtherPatientIDs"]))


def _get_report_id(document: Dataset, kind: DocumentKind) -> str:
    """Identify a report by its exam, because each of its versions has a new instance UID."""
    instance_uid = get_text(document, "SOPInstanceUID")
    if kind not in (DocumentKind.REPORT, DocumentKind.ADDENDUM):
        return instance_uid
    exam_id = get_text(document, "AccessionNumber") or get_text(document, "StudyInstanceUID")
    return exam_id or instance_uid


def _get_status(document: Dataset, kind: DocumentKind) -> str:
    if kind is DocumentKind.ADDENDUM:
        return ADDENDUM
    flags = (document.get("CompletionFlag"), document.get("VerificationFlag"))
    default_flag = "PRELIMINARY" if "PARTIAL" in flags or "UNVERIFIED" in flags else "FINAL"
    if (document.get("PreliminaryFlag") or default_flag) != "FINAL":
        return PRELIMINARY
    # A revision may keep the content date of its predecessor, so the date cannot order them.
    return CORRECTED if document.get("PredecessorDocumentsSequence") else FINAL


def _get_date(document: Dataset) -> str:
    date = get_text(document, "ContentDate")
    time = get_text(document, "ContentTime").replace(":", "")
    return f"{date}T{time[:6]:0<6}" if date else get_text(document, "StudyDate")


def _get_values(element: DataElement) -> list[Any]:
    return list(element.value) if element.VM > 1 else [element.value] * element.VM


def _format_person(name: pydicom.valuerep.PersonName | None) -> str:
    return format_name(name.family_name, name.given_name, name.middle_name) if name else ""
