"""Files made to do harm get a refusal or an error value, within a cap on memory."""

import json
import subprocess
import sys
import zipfile

import pytest
from sheets import as_bytes, author, edited, parts_of

from sheetsolve import SheetsolveError, solve

SHEET = "xl/worksheets/sheet1.xml"
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from sheetsolve.cli.main import main
sys.exit(main())
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")


def recalculated(tmp_path, data):
    (path := tmp_path / "book.xlsx").write_bytes(data)
    command = [sys.executable, "-c", CAPPED, "recalc", path, "--json", "--dry-run"]
    return json.loads(subprocess.run(command, capture_output=True, timeout=120).stdout)


def bomb(tmp_path, honest):
    with zipfile.ZipFile(path := tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts_of(as_bytes(author({"A1": 1}))).items():
            archive.writestr(name, content + b" " * (80 << 20) * (name == SHEET))
        if not honest:
            archive.getinfo(SHEET).file_size = 1000
    return path.read_bytes()


@pytest.mark.parametrize(("honest", "message"), [(True, "past the limit"), (False, "damaged")])
def test_a_zip_bomb(tmp_path, honest, message):
    assert message in recalculated(tmp_path, bomb(tmp_path, honest))["message"]


@pytest.mark.parametrize("part", [SHEET, "xl/workbook.xml"])
def test_an_entity_is_never_expanded(tmp_path, part):
    (secret := tmp_path / "secret.txt").write_text("hunter2")
    start = b"<worksheet" if part == SHEET else b"<workbook"
    entity = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'.encode()
    result = recalculated(tmp_path, edited(author({"A1": 1}), {start: entity + start}, part))
    assert "declares a document type" in result["message"]


FIBONACCI = {"fib": "_xlfn.LAMBDA(_xlpm.n,IF(_xlpm.n<2,1,fib(_xlpm.n-1)+fib(_xlpm.n-2)))"}


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("SUM(_xlfn.SEQUENCE(1e6,1e4))", "past the limit"),
        ("SUMPRODUCT(B:XFD+1)", "past the limit"),
        ("SUMPRODUCT(ROW(B:B)*COLUMN(2:2))", "past the limit"),
        ("fib(60)", "nests calls of a LAMBDA"),
        ("(" * 300 + "1" + ")" * 300, "nested more than"),
    ],
    ids=range(5),
)
def test_a_formula_past_a_limit_is_named(tmp_path, formula, reason):
    result = recalculated(tmp_path, as_bytes(author({"A1": "=" + formula}, FIBONACCI)))
    assert result["uncomputed"][0]["cell"] == "Sheet1!A1"
    assert reason in result["uncomputed"][0]["reason"]


def test_a_formula_that_is_too_long(tmp_path):
    data = edited(author({"A1": "=1+2"}), {b"1+2": b"1" + b"+1" * 500_000})
    assert "longer than the limit" in recalculated(tmp_path, data)["uncomputed"][0]["reason"]


def test_texts_that_blow_up(tmp_path):
    cells = {"A1": '=REPT("ab",1E+9)', "B1": "x", "B2:B60": "=B{p}&B{p}"}
    assert recalculated(tmp_path, as_bytes(author(cells)))["errors"] == 1 + 45
    many = author({"A1": '{=SUM(LEN(ROW(1:100000)&REPT("x",32000)))}'})
    assert "characters" in recalculated(tmp_path, as_bytes(many))["message"]


def test_a_pathological_wildcard(tmp_path):
    pattern = '"' + "*a" * 40 + '*b"'
    cells = {
        "A1": "a" * 5000,
        "B1": [f"=1/COUNTIF(A1,{pattern})", f"=MATCH({pattern},A1,0)", f"=SEARCH({pattern},A1)"],
    }
    assert recalculated(tmp_path, as_bytes(author(cells)))["errors"] == 3


def test_an_array_formula_over_the_whole_sheet(tmp_path):
    data = edited(author({"A1:A2": "{=1}"}), {b'ref="A1:A2"': b'ref="A1:XFD1048576"'})
    result = recalculated(tmp_path, data)
    assert (result["status"], result["cell"]) == ("error", "Sheet1!A1")


def test_a_constraint_over_many_whole_columns():
    with pytest.raises(SheetsolveError, match="Name only those in use"):
        solve(
            as_bytes(author({"A1": 1, "B1": "=A1"})),
            maximize="B1",
            by="A1",
            subject_to="-F:K<=0",
            write=False,
        )
