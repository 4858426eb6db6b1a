"""CELL, as far as an address and a value can answer it, and HYPERLINK."""

import numpy as np

from sheetsolve.cells.address import Area
from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.values import BLANK, TEXT, VALUE, Values
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import agreed
from sheetsolve.functions.site import Areas, Range, here, switched, texts

_OF_APPEARANCE = ("color", "filename", "format", "parentheses", "prefix", "protect", "width")


@function("CELL", "text place?", strays=True)
def cell(kind: Values, source: Range | Areas | None) -> Values:
    wanted = texts().strings[agreed(kind.numbers)].lower()
    if wanted in _OF_APPEARANCE or source is None:
        raise Gap("asks CELL about formatting, the file or the selection")
    if not isinstance(source, Reference):
        return Values.error(VALUE).after(source[:, :1, :1] if isinstance(source, Values) else kind)
    rows, columns = np.broadcast_arrays(*np.atleast_1d(source.top, source.left))
    if wanted in ("row", "col"):
        return Values((rows if wanted == "row" else columns).reshape(-1, 1, 1) + 0.0)
    if wanted == "address":
        if source.sheet != here().sheet:
            raise Gap("asks CELL for an address on another sheet, which includes the file's name")
        spelled = [Area(r, c, r, c).spelled("$") for r, c in zip(rows.tolist(), columns.tolist())]
        return Values.encode(spelled, texts()).reshape(-1, 1, 1)
    if wanted not in ("contents", "type"):
        return Values.error(VALUE)
    contents = source.at(rows, columns, rows, columns).values()
    if wanted == "contents":
        return contents
    types = np.select([contents.kinds == BLANK, contents.kinds == TEXT], [0, 1], 2)
    return switched(Values.encode("blv", texts())[types], contents)


@function("HYPERLINK", "text value?", pointwise=True)
def hyperlink(link: Values, label: Values | None) -> Values:
    return label or link
