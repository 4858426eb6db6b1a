"""The user's own assertions, such as G7<1, 0<=B2:B9<=1 or ISNUMBER(G7)."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.values import UNCOMPUTABLE, Scalar
from sheetsolve.errors import SheetsolveError
from sheetsolve.formula.tokens import scan
from sheetsolve.model.locate import side
from sheetsolve.model.model import Side
from sheetsolve.verifying.audit import MOST_DETAILS, NO_CELLS, Audit, apart, item

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "<>", "==": "=", "!=": "<>", "=<": "<=", "=>": ">="}
_STEP = "Correct the workbook, or the assertion."


def _split(text: str) -> tuple[list[str], list[str]]:
    """The sides, and the comparisons between them."""
    parts = text.strip().removeprefix("=").split('"')
    for old, new in _SPELLINGS.items():
        parts[::2] = [outside.replace(old, new) for outside in parts[::2]]
    sides, symbols, depth = [""], [], 0
    for (kind, token), match in scan('"'.join(parts), 1, 1):
        depth += (kind == "function" or token == "(") - (token == ")")
        if kind == "operator" and not depth and token in _COMPARISONS:
            symbols.append(str(token))
            sides.append("")
        else:
            sides[-1] += match[0]
    if not all(piece.strip() for piece in sides):
        raise SheetsolveError(f'cannot read the assertion {text!r}. Write it like "G7<1".')
    return (sides, symbols) if symbols else ([*sides, "TRUE"], ["="])


def _holds(left: Scalar, symbol: str, right: Scalar) -> bool:
    """Unlike in Excel, an empty cell, an error or a value of another type passes no test."""
    compare = _COMPARISONS[symbol]
    if isinstance(left, float) and isinstance(right, float):
        equal = math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-12)
        return bool(compare(0, 0) if equal else compare(left, right))
    if isinstance(left, str | None) and isinstance(right, str) and (left or not right):
        return bool(compare((left or "").lower(), right.lower()))
    if symbol == "<>" and right == "":
        return isinstance(left, float | bool)
    return isinstance(left, bool) and isinstance(right, bool) and bool(compare(left, right))


def check(audit: Audit, assertions: Sequence[str], sheet: int, when: str) -> None:
    calculator, parsed = audit.calculator, []
    for text in assertions:
        pieces, symbols = _split(text)
        parsed.append((text, [side(calculator, piece, sheet) for piece in pieces], symbols))
    calculator.calculate()
    for text, sides, symbols in parsed:
        if len({len(found.slots) for found in sides} - {1}) > 1:
            raise SheetsolveError(
                f"the sides of {text!r} have different numbers of cells. Give one, or as many."
            )
        if not audit.applies("expectation") or not _can_be_judged(audit, text, sides):
            continue
        pairs = zip(sides, symbols, sides[1:])
        if all(_compare(audit, f"{when}{text}", *pair) for pair in pairs):
            audit.confirmed.append(f"{when}{text} holds.")


def _named(audit: Audit, slots: Ints) -> Ints:
    """The cells themselves or, for a typed formula, the first that it reads."""
    if not audit.store.is_aside(slots[0]):
        return slots
    return audit.formulas.named_by(slots[0])[:1]


def _can_be_judged(audit: Audit, text: str, sides: list[Side]) -> bool:
    slots = np.concatenate([found.slots for found in sides])
    typed = slots[audit.store.is_aside(slots)].tolist()
    read = np.concatenate([slots, *map(audit.formulas.named_by, typed)])
    if (lost := slots[audit.store.tags[slots] == UNCOMPUTABLE]).size:
        origin = audit.calculator.origin(int(lost[0]))
        reason = audit.calculator.gaps.reasons.get(origin, "cannot be computed")
        message = f"{text} cannot be tested, because {audit.address(origin)} {reason}."
        audit.report("expectation", origin, message, "Rewrite that cell.")
        return False
    if (changing := read[np.isin(read, audit.volatile)]).size:
        audit.leave("expectation", changing[0], f"changes at every calculation, so {text} may too.")
        return False
    return True


def _compare(audit: Audit, text: str, left: Side, symbol: str, right: Side) -> bool:
    texts = audit.calculator.book.texts
    slots = np.broadcast_arrays(left.slots, right.slots)
    pairs = list(zip(*(audit.values(lane).decode(texts) for lane in slots)))
    failed = [i for i, (a, b) in enumerate(pairs) if not _holds(a, symbol, b)]
    if not failed:
        return True
    # In 0<=H3 the subject is on the right.
    turned = int(not _named(audit, left.slots).size)
    subject = slots[turned][failed]
    cells = _named(audit, subject) if subject.size else NO_CELLS
    value, limit = apart(*pairs[failed[0]][:: -1 if turned else 1])
    typed = audit.store.is_aside(subject[0])
    name = str(right if turned else left) if typed else audit.beside(subject[0], subject[0])
    message = f"{text} is false: {name} is {value}"
    message += "." if audit.store.is_aside(slots[1 - turned][0]) else f", against {limit}."
    details = []
    if len(failed) > 1 and not typed:
        details = [
            {"cell": cell, "left": item(pairs[i][0]), "right": item(pairs[i][1])}
            for cell, i in zip(audit.store.addresses(subject[:MOST_DETAILS]), failed)
        ]
    left_out = len(failed) - len(details) if details else 0
    audit.report("expectation", cells, message, _STEP, details=details, left_out=left_out)
    return False
