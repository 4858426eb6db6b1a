"""From what a person types, or Solver saved, to cells."""

import re

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.address import Area, quoted
from sheetsolve.cells.book import Book
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import key
from sheetsolve.cells.values import NAME, REF, Values
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.formula.parser import parse_text
from sheetsolve.formula.syntax import Call, Cells, Literal, Name, Node, walk
from sheetsolve.formula.tokens import FormulaError, Rectangle, scan
from sheetsolve.functions.site import Areas
from sheetsolve.limits import LARGEST_AREA
from sheetsolve.model.model import Side


def find_sheet(book: Book, name: str) -> int:
    position = book.sheet_named(name)
    if position is None:
        position = book.sheet_named(name.strip().strip("'"))
    if position is None:
        names = ", ".join(repr(sheet.name) for sheet in book.sheets)
        raise SheetsolveError(f"there is no sheet named {name!r}. The sheets are {names}.")
    return position


def usual_sheet(book: Book) -> int:
    """The sheet that an address with no sheet means: the one showing, unless it is empty."""
    filled = [i for i, sheet in enumerate(book.sheets) if len(sheet.rows)]
    return book.active if book.active in filled or not filled else filled[0]


def _quoting_sheets(book: Book, text: str) -> str:
    """A shell eats the quotes of 'My Sheet'!A1, and people leave them out."""
    for sheet in sorted(book.sheets, key=lambda sheet: -len(sheet.name)):
        if (spelled := quoted(sheet.name)) != sheet.name:
            pattern = rf"(^|[,=<>(*/+-]\s*){re.escape(sheet.name)}!"
            text = re.sub(pattern, lambda m, s=spelled: f"{m[1]}{s}!", text, flags=re.IGNORECASE)  # type: ignore[misc]
    return text


def _parsed(calculator: Calculator, text: str, sheet: int) -> Node:
    try:
        root = parse_text(text)
    except FormulaError as error:
        raise SheetsolveError(
            f"cannot read {text!r}: {error}. Write a cell like H3, a range like H3:H4, or a name."
        ) from None
    binds_names = "LET(" in text.upper() or "LAMBDA(" in text.upper()
    for node in walk(root):
        if isinstance(node, Cells | Name):
            for name in node.sheets:
                find_sheet(calculator.book, name)
        if (
            isinstance(node, Name)
            and not binds_names
            and not calculator.formulas.names.definition(node, sheet)
        ):
            raise SheetsolveError(
                f"{node.name!r} is neither a cell nor a defined name. "
                "Write a cell like H3, a range like H3:H4, or a name that the workbook defines."
            )
    return root


def _spelled(book: Book, sheet: int, area: Area) -> str:
    return f"{quoted(book.sheets[sheet].name)}!{area.spelled('$')}"


def _fixed(book: Book, text: str, sheet: int) -> str:
    """A formula as a defined name must hold it: every reference with its sheet and with $."""
    pieces, qualified = [], False
    for (kind, token), match in scan(text, 0, 0):
        if isinstance(token, Rectangle):
            area = Area(*(edge.number for edge in token))
            pieces.append(area.spelled("$") if qualified else _spelled(book, sheet, area))
        elif kind == "sheet" and (named := book.sheet_named(match[0][:-1])) is not None:
            pieces.append(quoted(book.sheets[named].name) + "!")
        else:
            pieces.append(match[0])
        qualified = kind == "sheet"
    return "".join(pieces)


def _refuse_too_many(text: str, cells: int) -> None:
    if cells > LARGEST_AREA:
        raise SheetsolveError(
            f"{text} has more than {LARGEST_AREA:,} cells. Name only those in use."
        )


def _chooses(calculator: Calculator, root: Node, sheet: int) -> bool:
    """Whether other values could make it mean other cells, as with INDEX, IF or OFFSET."""

    def parts(node: Node) -> tuple[Node, ...]:
        meant = isinstance(node, Name) and calculator.formulas.names.definition(node, sheet)
        return (meant,) if meant else node.children

    calls = (node.name for node in walk(root, parts) if isinstance(node, Call))
    return not {",", ":", "intersect", "ANCHORARRAY"}.issuperset(calls)


def side(
    calculator: Calculator, text: str, sheet: int, cells_only: bool = False, follow: bool = False
) -> Side:
    """Cells or, unless `cells_only`, a number or a formula.

    A typed formula that chooses cells stays a formula, so that it chooses again as values change.
    With `follow`, so does a name that holds one.
    """
    book = calculator.book
    text = _quoting_sheets(book, text.strip().removeprefix("=").strip())
    root = _parsed(calculator, text, sheet)
    operand = calculator.meaning(root, sheet)
    follow = not cells_only and (follow or not isinstance(root, Name))
    if follow and isinstance(operand, Reference) and _chooses(calculator, root, sheet):
        return _formula(calculator, text, root, sheet, operand.size)
    if isinstance(operand, Reference | Areas):
        parts = operand.parts if isinstance(operand, Areas) else (operand,)
        areas = [part.bounds for part in parts]
        _refuse_too_many(text, sum(area.height * area.width for area in areas))
        meant = (
            calculator.formulas.names.definition(root, sheet) if isinstance(root, Name) else root
        )
        keys = [
            key(part.sheet, np.arange(top, bottom + 1)[:, None], np.arange(left, right + 1))
            for part, (top, left, bottom, right) in zip(parts, areas)
        ]
        slots = calculator.occupy(np.concatenate([part.ravel() for part in keys]))
        return Side(
            slots,
            ",".join(_spelled(book, part.sheet, part.bounds) for part in parts),
            computed=not isinstance(meant, Cells),
        )
    if isinstance(operand, Values) and np.isin(operand.kinds, (REF, NAME)).all():
        raise SheetsolveError(f"{text} refers to cells that are no longer there. Name others.")
    if cells_only or not isinstance(operand, Values):
        raise SheetsolveError(f"{text} is not a cell or a range. Write it like H3 or H3:H4.")
    number = not any(isinstance(node, Cells | Name) for node in walk(root)) and (
        isinstance(root, Literal) or re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?%?", text) is not None
    )
    if number:
        return Side(calculator.aside(operand[0, 0], sheet), text)
    return _formula(calculator, text, root, sheet, operand.shape[1:])


def _formula(
    calculator: Calculator, text: str, root: Node, sheet: int, shape: tuple[int, ...]
) -> Side:
    _refuse_too_many(text, shape[0] * shape[1])
    spelled = _fixed(calculator.book, text, sheet)
    # A name that holds a constant is as good as a number.
    return Side(calculator.aside(spelled, sheet, shape), spelled, not isinstance(root, Name))


def one_cell(calculator: Calculator, text: str, sheet: int) -> Side:
    found = side(calculator, text, sheet, cells_only=True)
    if len(found.slots) != 1:
        raise SheetsolveError(f"{text} is {len(found.slots)} cells, where one is needed. Name one.")
    return found


def refuse_table_labels(calculator: Calculator, slots: Ints) -> None:
    """A table's definition repeats its header and totals rows. Excel repairs it if they differ."""
    for table in calculator.book.tables.values():
        sheets, rows, columns = calculator.store.places(slots)
        top, left, bottom, right = table.area
        inside = (sheets == table.sheet) & (left <= columns) & (columns <= right)
        for role, row, present in (
            ("a header", top, table.header_rows),
            ("in the totals row", bottom, table.total_rows),
        ):
            if present and (hit := slots[inside & (rows == row)]).size:
                cell = str(calculator.store.address(hit[0]))
                raise SheetsolveError(
                    f"{cell} is {role} of the table {table.name}. Change it in Excel, or name "
                    "another cell.",
                    cell,
                )


def side_of(calculator: Calculator, slots: Ints) -> Side:
    """Some cells in order, spelled as runs down the columns or along the rows."""
    keys = calculator.store.keys[slots]
    down, across = (np.diff(keys) == step for step in (key(0, 1, 0), key(0, 0, 1)))
    breaks = np.flatnonzero(~(down if down.sum() >= across.sum() else across))
    sheets, tops, lefts = calculator.store.places(slots[np.append(0, breaks + 1)])
    _, bottoms, rights = calculator.store.places(slots[np.append(breaks, -1)])
    runs = np.array([sheets, tops, lefts, bottoms, rights]).T.tolist()
    return Side(
        slots, ",".join(_spelled(calculator.book, sheet, Area(*edges)) for sheet, *edges in runs)
    )
