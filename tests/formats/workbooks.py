"""The least that makes an .xlsx or an .ods."""

import io
import zipfile
from datetime import datetime, timedelta
from xml.sax.saxutils import escape


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in members.items():
            package.writestr(name, content)
    return file.getvalue()


def xlsx(hidden=(), merged=(), **sheets):
    """Each sheet is rows of values. Bytes are a cell's own XML."""
    listing = "".join(
        f'<sheet name="{name}" r:id="{name}" state="{"hidden" if name in hidden else "visible"}"/>'
        for name in sheets
    )
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="{name}" Type="{kind}/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    )
    book = f'<Relationship Id="b" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    members = {
        "_rels/.rels": f"<Relationships>{book}</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns:r="{kind}"><sheets>{listing}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
        "xl/styles.xml": '<styleSheet><cellXfs><xf/><xf numFmtId="22"/></cellXfs></styleSheet>',
    }
    for name, rows in sheets.items():
        cells = "".join(
            f'<row r="{number}">'
            + "".join(_cell(f"{chr(65 + place)}{number}", value) for place, value in enumerate(row))
            + "</row>"
            for number, row in enumerate(rows, 1)
        )
        merges = "".join(f'<mergeCell ref="{span}"/>' for span in merged)
        xml = f"<sheetData>{cells}</sheetData><mergeCells>{merges}</mergeCells>"
        members[f"xl/worksheets/{name}.xml"] = f"<worksheet>{xml}</worksheet>"
    return zipped(members)


def _cell(place, value):
    if value is None or isinstance(value, bytes):
        return (value or b"").decode()
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    if isinstance(value, bool):
        return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
    if isinstance(value, datetime):
        return f'<c r="{place}" s="1"><v>{(value - datetime(1899, 12, 30)) / timedelta(1)}</v></c>'
    return f'<c r="{place}"><v>{value!r}</v></c>'


def ods(rows):
    def cell(value):
        if value is None:
            return "<table:table-cell/>"
        kind, attribute, text = "float", "value", repr(value)
        if isinstance(value, str):
            kind, attribute, text = "string", "string-value", escape(value)
        elif isinstance(value, bool):
            kind, attribute, text = "boolean", "boolean-value", str(value).lower()
        elif isinstance(value, datetime):
            kind, attribute, text = "date", "date-value", value.isoformat()
        return f'<table:table-cell office:value-type="{kind}" office:{attribute}="{text}"/>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<table:table table:name="a">{body}</table:table>',
        }
    )
