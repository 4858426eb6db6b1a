"""A conversion by LibreOffice follows no link, to a server of our own or to a file of our own."""

import io
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import linked_books as books
import pytest
from models import stored
from package_checks import needs_libreoffice
from sheets import parts_of

import sheetsolve
from sheetsolve.files import links

pytestmark = needs_libreoffice

SECRET, SECRET_WIDTH = "TOP-SECRET", 777
FORMATS = {
    "ods": books.ods_with_every_link,
    "xls": lambda base: books.xls(f"{base}/secret.png"),
    "protected xls": lambda base: books.xls(f"{base}/secret.png", protected=True),
    "xlsb": lambda base: books.xlsb(f"{base}/secret.png"),
}


@pytest.fixture
def secrets(tmp_path):
    text = f'<table:table-cell office:value-type="string"><text:p>{SECRET}</text:p>'
    (tmp_path / "secret.ods").write_bytes(books.ods(cells=text + "</table:table-cell>"))
    (tmp_path / "secret.png").write_bytes(books.png(SECRET_WIDTH))
    for ending in ("csv", "ttf"):
        (tmp_path / f"secret.{ending}").write_text(f"{SECRET},1\n")
    for path in tmp_path.iterdir():
        os.utime(path, (0, path.stat().st_mtime))  # reading it will show in its time of access
    return tmp_path


@pytest.fixture
def server(secrets):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            self.server.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=secrets)) as server:
        server.asked, server.address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def converted(data):
    book = sheetsolve.Workbook(data)
    assert book["A1"] == 21
    return parts_of(book.to_bytes())


def has_picture(parts, width):
    return any(b"IHDR" + width.to_bytes(4) in content for content in parts.values())


@pytest.mark.parametrize("make", FORMATS.values(), ids=FORMATS)
def test_no_server_is_asked(server, make):
    converted(make(server.address))
    assert server.asked == []


def test_nor_for_a_link_that_was_overlooked(server, monkeypatch):
    monkeypatch.setattr(links, "without_links", lambda data, _: data)
    converted(books.ods_with_every_link(server.address))
    assert server.asked == []


@pytest.mark.parametrize(
    ("form", "start"),
    [*((form, "file:///") for form in FORMATS), ("ods", "../" * 20), ("ods", "%2e%2e/" * 20)],
    ids=[*FORMATS, "upwards", "escaped"],
)
def test_no_file_is_read_or_copied(secrets, form, start):
    parts = converted(FORMATS[form](start + secrets.as_uri().removeprefix("file:///")))
    assert not has_picture(parts, SECRET_WIDTH)
    assert not any(SECRET.encode() in content for content in parts.values())
    assert [path.name for path in secrets.iterdir() if path.stat().st_atime] == []


def test_the_values_that_links_last_gave_are_kept(secrets):
    address = (secrets / "secret.ods").as_uri()
    saved = 'office:value-type="float" office:value="5"'
    data = books.ods(
        head=books.ods_links(secrets.as_uri())["sheet"]["head"],
        cells=f"""<table:table-cell table:formula="of:=['{address}'#$Sheet1.A1]" {saved}/>""",
        tail=f"""<table:table table:name="'{address}'#Sheet1">"""
        f'<table:table-source xlink:href="{address}" table:mode="copy-results-only"/>'
        f"<table:table-row><table:table-cell {saved}/></table:table-row></table:table>",
    )
    book = sheetsolve.Workbook(data)
    assert (book.sheets, book["A1"]) == (["Sheet1"], 21)
    assert stored(io.BytesIO(book.to_bytes()))["C1"].value == 5


def test_pictures_and_hyperlinks_inside_the_file_are_kept():
    both = '<draw:image xlink:href="Pictures/b.svg"/><draw:image xlink:href="Pictures/b.png"/>'
    link = '<text:p><text:a xlink:href="https://example.invalid/a">here</text:a></text:p>'
    parts = converted(
        books.ods(
            shapes=books.frame("image", "Pictures/a.png")
            + f"<draw:frame {books.SIZE}>{both}</draw:frame>",
            cells=f'<table:table-cell office:value-type="string">{link}</table:table-cell>',
            parts={
                "Pictures/a.png": ("image/png", books.png(33)),
                "Pictures/b.png": ("image/png", books.png(44)),
                "Pictures/b.svg": ("image/svg+xml", books.svg("none.png")),
            },
        )
    )
    assert has_picture(parts, 33) and has_picture(parts, 44)
    assert b"https://example.invalid/a" in parts["xl/worksheets/_rels/sheet1.xml.rels"]


@pytest.mark.parametrize(
    "data",
    [
        b'<?xml version="1.0"?><a b="opendocument.spreadsheet"/>',
        books.ods(cells="<unclosed>"),
        b"\xd0\xcf\x11\xe0" + bytes(2000) + "Workbook".encode("utf-16-le"),
    ],
    ids=range(3),
)
def test_a_file_whose_links_cannot_be_seen_is_refused(data):
    with pytest.raises(sheetsolve.SheetsolveError, match=r"damaged|not an Excel workbook"):
        sheetsolve.Workbook(data)
