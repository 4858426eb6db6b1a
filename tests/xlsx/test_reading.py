"""Workbooks as different programs write them."""

import io
import re

import openpyxl
import pytest
import xlsxwriter
from lxml import etree
from models import saved_model, stored
from openpyxl.chart import BarChart
from package_checks import assert_no_new_faults, convert, faults, needs_libreoffice
from sheets import as_bytes, author, calculated, column, edited, packed, parts_of

import sheetsolve
from sheetsolve import SheetsolveError

SHEET = "xl/worksheets/sheet1.xml"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
CELLS = {"A1": [["x", 1, "<b> & 'c'"], ["cost", "=(B1-3)^2+IF(B1>0,1,2)", '=C1&" "&B1']]}
MODEL = saved_model("$B$2", "min", "$B$1")


def prefixed(xml):
    xml = re.sub(rb"<(/?)(?=[a-zA-Z]+[\s/>])", rb"<\1x:", xml)
    return xml.replace(f'xmlns="{MAIN}"'.encode(), f'xmlns:x="{MAIN}"'.encode())


def strict(xml):
    stem, new = b"http://schemas.openxmlformats.org/", b"http://purl.oclc.org/ooxml/"
    xml = xml.replace(MAIN.encode(), new + b"spreadsheetml/main")
    return xml.replace(
        stem + b"officeDocument/2006/relationships", new + b"officeDocument/relationships"
    )


SPELLINGS = {
    "prefixed": lambda name, xml: prefixed(xml) if MAIN.encode() in xml else xml,
    "no addresses": lambda name, xml: re.sub(rb' r="\w+"', b"", xml) if name == SHEET else xml,
    "indented": lambda name, xml: etree.tostring(etree.fromstring(xml), pretty_print=True),
    "single quotes": lambda name, xml: re.sub(rb'="([^"\']*)"', rb"='\1'", xml),
    "address last": lambda name, xml: re.sub(rb'<c (r="\w+") (t="\w+")', rb"<c \2 \1", xml),
    "comments": lambda name, xml: xml.replace(b"<v>1</v>", b"<!-- <c> --><v><![CDATA[1]]></v>"),
    "utf-16": lambda name, xml: etree.tostring(etree.fromstring(xml), encoding="UTF-16"),
    "bare >": lambda name, xml: xml.replace(b"B1&gt;0", b"B1>0"),
    "inline": lambda name, xml: re.sub(
        rb'<c r="C1".*?</c>',
        b'<c r="C1" t="inlineStr"><is><r><t>&lt;b></t></r><r><t xml:space="preserve"> &#38; '
        b'\'c\'</t></r><rPh sb="0" eb="1"><t>no</t></rPh></is></c>',
        xml,
    ),
}


def check(path):
    result = sheetsolve.solve(path)
    sheet = stored(result.output)
    assert [sheet["B1"].value, sheet["B2"].value] == pytest.approx([3, 1])
    assert sheet["C2"].value == "<b> & 'c' 3"
    return result


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_the_xml(tmp_path, spelling):
    parts = parts_of(as_bytes(author(CELLS, MODEL)))
    respelled = {name: SPELLINGS[spelling](name, xml) for name, xml in parts.items()}
    assert respelled != parts
    (path := tmp_path / "book.xlsx").write_bytes(packed(respelled))
    assert_no_new_faults(path, check(path).output)


def test_a_sheet_read_and_written_in_many_pieces(tmp_path, monkeypatch):
    for name in ("scan._PIECE", "splice._BATCH", "worksheet._BATCH"):
        monkeypatch.setattr(f"sheetsolve.xlsx.{name}", 7)
    cells = {
        "A1": [[r, f"text {r}"] for r in range(1, 41)],
        "C1:C40": "=IF(MOD(A{r},3),A{r}/4,B{r})",
    }
    data = edited(author(cells), {b"<v>20</v>": b"<v>20.000000000000000000000000000</v>"})
    output = sheetsolve.recalc(data, output=tmp_path / "out.xlsx").output
    assert [cell.value for cell in stored(output)["C"]] == [
        r / 4 if r % 3 else f"text {r}" for r in range(1, 41)
    ]


def test_a_strict_file_stays_strict(tmp_path):
    cells = {
        "A1": [[1, 3], [2, 5], [3, 8]],
        "C1:C3": "=(B{r}-$E$1*A{r})^2",
        "E1": [1, "=SUM(C1:C3)", 7],
    }
    data = edited(
        author(cells), {b'<c r="E3" t="n"><v>7': b'<c r="E3" t="d"><v>2021-03-01T06:00:00'}
    )
    (path := tmp_path / "strict.xlsx").write_bytes(
        packed({n: strict(x) for n, x in parts_of(data).items()})
    )
    output = sheetsolve.solve(path).output
    assert sheetsolve.Workbook(output)["E1:E3"][::2] == [[pytest.approx(37 / 14)], [44256.25]]
    assert not faults(output.read_bytes())
    for name, xml in parts_of(output.read_bytes()).items():
        assert "theme" in name or not re.search(
            rb"(spreadsheetml|drawingml)/2006|2006/relationships/(work|chart|draw)", xml
        )


def test_the_zeros_that_xlsxwriter_caches_are_not_believed(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet("Sheet1")
        for row, items in enumerate(CELLS["A1"]):
            sheet.write_row(row, 0, items)
        for name, text in MODEL.items():
            book.define_name(name, f"={text}")
    assert check(path).notices == ()


def test_hidden_protected_and_chart_sheets_with_names_in_any_script(tmp_path):
    title = "模型 (Ω's)"
    book = author({f"{title}!A1": CELLS["A1"]})
    book.create_chartsheet("Chart", 0).add_chart(BarChart())
    book[title].sheet_state, book[title].protection.sheet = "hidden", True
    book.save(path := tmp_path / "Данные é.XLSX")
    first = sheetsolve.solve(path, minimize=f"{title}!B2", by="b1")
    assert first.output.name == "Данные é.solved.XLSX"
    assert sheetsolve.solve(first.output, write=False).variables == {
        "'模型 (Ω''s)'!B1": pytest.approx(3)
    }
    assert openpyxl.load_workbook(first.output)[title].protection.sheet


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [
        (".xlsm", b"vnd.ms-excel.sheet.macroEnabled"),
        (".xltx", b"vnd.openxmlformats-officedocument.spreadsheetml.template"),
    ],
)
def test_macros_and_templates_survive(tmp_path, suffix, kind):
    usual = b"vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    data = edited(author(CELLS, MODEL), {usual + b".main": kind + b".main"}, "[Content_Types].xml")
    (path := tmp_path / f"book{suffix}").write_bytes(
        packed({**parts_of(data), "xl/vbaProject.bin": bytes(range(256))})
    )
    parts = parts_of(check(path).output.read_bytes())
    assert parts["xl/vbaProject.bin"] == bytes(range(256))
    assert kind in parts["[Content_Types].xml"]
    with pytest.raises(SheetsolveError, match=f"must end in {suffix}"):
        sheetsolve.solve(path, output=tmp_path / "other.xlsx")


def test_a_workbook_with_no_styles_gets_them(tmp_path):
    parts = parts_of(as_bytes(author(CELLS, MODEL)))
    del parts["xl/styles.xml"]
    for name in ("[Content_Types].xml", "xl/_rels/workbook.xml.rels"):
        parts[name] = re.sub(rb"<[^<]*styles[^>]*>", b"", parts[name])
    (path := tmp_path / "book.xlsx").write_bytes(packed(parts))
    assert_no_new_faults(path, check(path).output)


@needs_libreoffice
@pytest.mark.parametrize("form", ["xlsx", "xls", "ods"])
def test_files_that_libreoffice_wrote_keep_their_model(tmp_path, form):
    author(CELLS, MODEL).save(original := tmp_path / "book.xlsx")
    (path,) = convert([original], form, tmp_path / "converted")
    before = path.read_bytes()
    result = check(path)
    assert (result.model.source, result.output.name) == ("saved", "book.solved.xlsx")
    assert path.read_bytes() == before


COMPOUND = b"\xd0\xcf\x11\xe0" + bytes(600)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an Excel workbook"),
        (b"x,y\n1,2\n", "not an Excel workbook"),
        (packed({"word/document.xml": b"<a/>"}), "not an Excel workbook"),
        (COMPOUND + "EncryptedPackage".encode("utf-16-le"), "protected by a password"),
        (COMPOUND + "Workbook".encode("utf-16-le"), r"\.xls format. Save it as \.xlsx"),
        (packed({"xl/workbook.bin": b""}), r"\.xlsb format"),
        (edited(author(CELLS), {b"</sheetData>": b""}), "damaged"),
        (edited(author(CELLS), {b"<v>1</v>": b"<v>one</v>"}), "damaged .sheet 'Sheet1'"),
        (edited(author(CELLS), {b"<v>1</v></c>": b"<v>1</v>"}), "damaged"),
        (edited(author(CELLS), {b"</row>": b"</cow>"}), "damaged"),
        (edited(author(CELLS), {b'<row r="1"': b'<row r="x"'}), "damaged"),
        (edited(author(CELLS), {b'r="B1"': b'r="A1"'}), "damaged"),
        (edited(author({"E1:E2": "{=1}"}), {b'ref="E1:E2"': b'ref="E5:E2"'}), "damaged"),
        (
            edited(author(CELLS), {b"<calcPr": b'<calcPr fullPrecision="0"'}, "xl/workbook.xml"),
            "precision as displayed",
        ),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_is_named(monkeypatch, tmp_path, data, message):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SheetsolveError, match=message):
        sheetsolve.recalc(io.BytesIO(data), set={"Z9": 1}, output=tmp_path / "out.xlsx")


@pytest.mark.parametrize("spelling", [b".5", b"+0.5", b"00.5", b"5.E-1", b" 0.5 ", b"5E-001"])
def test_a_number_in_any_spelling(spelling):
    data = edited(author({"A1": [7, 2]}), {b"<v>7</v>": b"<v>%b</v>" % spelling})
    assert column(calculated(data), "A1:A2") == [0.5, 2]
