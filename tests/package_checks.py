"""What makes Excel repair a file. The OOXML validator misses most of it."""

import math
import re
import shutil
import subprocess
from collections import Counter

import pytest
from lxml import etree
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from sheets import parts_of

ERRORS = {"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A"}
PARSER = etree.XMLParser(remove_comments=True)
needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")


def convert(paths, form, folder):
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", form, "--outdir", folder, *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=180)
    return [folder / f"{path.stem}.{form}" for path in paths]


def _cell_faults(cell, styles):
    kind, text = cell.get("t", "n"), cell.findtext("{*}v")
    children = [etree.QName(child).localname for child in cell]
    if children != [name for name in ("f", "v", "is", "extLst") if name in children]:
        yield "children out of order"
    if (kind == "inlineStr") != ("is" in children) and children:
        yield "inline text and its type disagree"
    if (
        kind == "n"
        and text
        and not (re.fullmatch(r"[-+.\deE]+", text) and math.isfinite(float(text)))
    ):
        yield "not a number"
    if (kind == "e" and text not in ERRORS) or (kind == "b" and text not in ("0", "1")):
        yield "a bad error or logical"
    if int(cell.get("s", 0)) >= max(styles, 1):
        yield "no such style"


def _sheet_faults(root, styles):
    rows = root.findall("{*}sheetData/{*}row")
    numbers = [int(row.get("r")) for row in rows if row.get("r")]
    if numbers != sorted(set(numbers)):
        yield "rows out of order"
    for row in rows:
        places = [coordinate_to_tuple(cell.get("r")) for cell in row if cell.get("r")]
        if places != sorted(set(places)) or any(str(r) != row.get("r") for r, _ in places):
            yield "cells out of order or in the wrong row"
        for cell in row:
            yield from _cell_faults(cell, styles)
    shared = root.findall(".//{*}f[@t='shared']")
    if {f.get("si") for f in shared} != {f.get("si") for f in shared if f.text}:
        yield "an orphan shared formula"
    if any("!" in (f.text or "") for f in shared):
        yield "a shared formula that names a sheet"
    boxes = [range_boundaries(merge.get("ref")) for merge in root.iter("{*}mergeCell")]
    for i, (left, top, right, bottom) in enumerate(boxes):
        if any(
            left <= b[2] and b[0] <= right and top <= b[3] and b[1] <= bottom for b in boxes[:i]
        ):
            yield "overlapping merges"


def faults(data):
    parts = parts_of(data)
    trees = {
        n: etree.fromstring(x, PARSER) for n, x in parts.items() if n.endswith((".xml", ".rels"))
    }
    roots = [(etree.QName(root).localname, root) for root in trees.values()]
    styles = sum(len(root.find("{*}cellXfs")) for kind, root in roots if kind == "styleSheet")
    has_view = any(root.find("{*}bookViews/*") is not None for _, root in roots)
    found = []
    for kind, root in roots:
        if kind == "worksheet":
            found += _sheet_faults(root, styles)
            if root.find("{*}sheetViews") is not None and not has_view:
                found.append("a sheet view with no workbook view")
        elif kind == "workbook":
            sheets, names = root.findall("{*}sheets/*"), root.findall("{*}definedNames/*")
            lists = [[s.get("name").lower() for s in sheets], [s.get("sheetId") for s in sheets]]
            lists.append([(n.get("localSheetId"), n.get("name").lower()) for n in names])
            found += ["a name or an id twice" for items in lists if len(set(items)) < len(items)]
            found += [
                "no such sheet" for n in names if int(n.get("localSheetId", 0)) >= len(sheets)
            ]
        elif kind == "Relationships" and len({item.get("Id") for item in root}) < len(root):
            found.append("a relationship id twice")
    return Counter(found)


def validator_errors(path):
    from openxml_audit import OpenXmlValidator

    found = OpenXmlValidator().validate(path).errors
    return Counter(f"{e.part_uri}: {e.description}" for e in found if e.severity.name == "ERROR")


def assert_no_new_faults(before, after):
    new = faults(after.read_bytes()) - faults(before.read_bytes())
    new += validator_errors(after) - validator_errors(before)
    assert not new, new
