"""Builders of synthetic PDFs, archives and workbooks."""

import io
import zipfile

import xlsxwriter
import xlwt

SCAN = object()  # in `build_pdf`, a page that is one image under a fax header


def build_pdf(*pages):
    """Return a PDF with a page per text. It has no cross-reference table, which PDFium rebuilds."""
    objects = []
    for index, page in enumerate(pages):
        lines = ("01/02/2024 FAX Page 2" if page is SCAN else page).splitlines()
        content = (
            "BT /F 10 Tf 14 TL 50 760 Td " + "".join(f"({line}) Tj T* " for line in lines) + "ET"
        )
        if page is SCAN:
            content += " q 600 0 0 700 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {5 + 2 * index} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>",
            f"<</Length {len(content)}>>stream\n{content}\nendstream",
        ]
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects[:0] = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    body = "".join(f"{number} 0 obj\n{value}\nendobj\n" for number, value in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF\n".encode("cp1252")


def build_zip(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def build_xlsx(*sheets, hidden_indices=()):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"strings_to_formulas": False}) as workbook:
        for sheet_index, rows in enumerate(sheets):
            sheet = workbook.add_worksheet()
            if sheet_index in hidden_indices:
                sheet.hide()
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return buffer.getvalue()


def build_xls(*sheets, hidden_indices=()):
    """A cell is a value, or a tuple of a value and its number format."""
    workbook = xlwt.Workbook()
    for sheet_index, rows in enumerate(sheets):
        sheet = workbook.add_sheet(f"Sheet{sheet_index}")
        sheet.visibility = int(sheet_index in hidden_indices)
        for row_index, row in enumerate(rows):
            for index, cell in enumerate(row):
                if isinstance(cell, tuple):
                    sheet.write(row_index, index, cell[0], xlwt.easyxf(num_format_str=cell[1]))
                else:
                    sheet.write(row_index, index, cell)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def build_html_tables(*sheets):
    def format_row(row):
        return "".join(f"<td>{cell}</td>".replace("\r\n", "<br>") for cell in row)

    tables = ("".join(f"<tr>{format_row(row)}</tr>" for row in rows) for rows in sheets)
    return "".join(f"<table>{table}</table>" for table in tables).encode()


def build_xml_spreadsheet(rows):
    def format_row(row):
        return "".join(f"<Cell><Data>{cell}</Data></Cell>" if cell else "" for cell in row)

    namespace = "urn:schemas-microsoft-com:office:spreadsheet"
    table = "".join(f"<Row>{format_row(row)}</Row>" for row in rows)
    return (
        f'<?xml version="1.0"?><Workbook xmlns="{namespace}" xmlns:ss="{namespace}">'
        f"<Worksheet><Table>{table}</Table></Worksheet></Workbook>"
    ).encode()
