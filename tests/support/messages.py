"""Builders of synthetic HL7 v2, FHIR and DICOM SR messages, and helpers that read them."""

import base64
import io

from pydicom import Dataset, uid

from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS
from protorad_tasks.ingestion.readers.formats import build_row_frame, read_rows
from protorad_tasks.ingestion.rows import flag_invalid_rows, normalize_rows


def _encode_content(content):
    return content if isinstance(content, bytes) else content.encode()


def read_raw_content(content, file_name, columns=REPORT_COLUMNS):
    """Return the rows of a file, without normalization or validation."""
    stream = io.BytesIO(_encode_content(content))
    return build_row_frame(list(read_rows(stream, file_name, columns)), columns)


def read_content(content, file_name, columns=REPORT_COLUMNS):
    return flag_invalid_rows(normalize_rows(read_raw_content(content, file_name, columns)))


def read_single_row(content, file_name):
    (row,) = read_content(content, file_name).iter_rows(named=True)
    return row


def build_hl7_segment(segment_id, **fields):
    """`build_hl7_segment("OBR", f3="A1")` sets OBR-3 to A1."""
    numbers = range(1, max(int(key[1:]) for key in fields) + 1)
    return "|".join([segment_id, *(fields.get(f"f{number}", "") for number in numbers)])


def build_obx(text, value_type="TX", code="RPT", status="F"):
    return build_hl7_segment("OBX", f1="1", f2=value_type, f3=code, f5=text, f11=status)


def build_oru(*body, id_="ACC55018823", status="F", date="20240617101500", message_type="ORU^R01"):
    obr = build_hl7_segment(
        "OBR",
        f2="PL8841207",
        f3=f"{id_}^RIS",
        f4="71046^XR CHEST 2 VIEWS",
        f22=date,
        f25=status,
        f32="D4471&Thistlewood&Barnaby",
    )
    segments = (
        f"MSH|^~\\&|RIS|NORTH|||20240618090000||{message_type}|1|P|2.5",
        "PID|1||MRN77120945^^^N^MR~QX90417^^^S||Quillfeather^Ysolde^^^Mrs~Marchbanks^Ysolde",
        obr,
        *body,
    )
    return "".join(f"{segment}\r" for segment in segments)


def build_mdm(event, text=None, *, id_="DOC1001", parent="", date="20240617101500", **txa_fields):
    txa = build_hl7_segment(
        "TXA", **{"f2": "DI", "f12": id_, "f13": parent, "f17": "AU"} | txa_fields
    )
    segments = (
        f"MSH|^~\\&|RIS|NORTH|||{date}||MDM^{event}|1|P|2.5",
        "PID|1||MRN77120945^^^N^MR||Quillfeather^Ysolde",
        txa,
        *([] if text is None else [build_obx(text, status="")]),
    )
    return "".join(f"{segment}\r" for segment in segments)


def set_header_field(message, number, value):
    """Return `message` with MSH-`number` set to `value`."""
    header, separator, body = message.partition("\r")
    fields = header.split("|")
    fields += [""] * (number - len(fields))
    fields[number - 1] = value
    return "|".join(fields) + separator + body


def build_diagnostic_report(**elements):
    return {
        "resourceType": "DiagnosticReport",
        "id": "r1",
        "status": "final",
        "code": {"text": "CT chest"},
        "issued": "2024-06-17T10:15:00Z",
        **elements,
    }


def build_attachment(content, content_type="text/plain"):
    data = base64.b64encode(_encode_content(content)).decode()
    return {"contentType": content_type, "data": data}


def build_dataset(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def build_content_item(value_type, title, relationship="CONTAINS", code="1", **attributes):
    concept = build_dataset(CodeValue=code, CodingSchemeDesignator="DCM", CodeMeaning=title)
    return build_dataset(
        RelationshipType=relationship,
        ValueType=value_type,
        ConceptNameCodeSequence=[concept],
        **attributes,
    )


def build_structured_report(*items, transfer_syntax=uid.ExplicitVRLittleEndian, **overrides):
    defaults = {
        "SOPClassUID": uid.BasicTextSRStorage,
        "SOPInstanceUID": "1.2.3.4",
        "SpecificCharacterSet": "ISO_IR 100",
        "AccessionNumber": "ACC55018823",
        "PatientName": "Quillfeather^Ysolde",
        "PatientID": "MRN77120945",
        "StudyDescription": "MR KNEE",
        "ContentDate": "20240617",
        "ContentTime": "1015",
    }
    document = build_dataset(**defaults | overrides, ContentSequence=list(items))
    document.ensure_file_meta()
    document.file_meta.TransferSyntaxUID = transfer_syntax
    buffer = io.BytesIO()
    document.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
