"""References that were right in the first cell of a run, and slid off their target below it."""

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import key
from sheetsolve.cells.values import BLANK, NUMBER, TEXT
from sheetsolve.engine.blocks import Block
from sheetsolve.formula.syntax import Call, Cells, Node, walk
from sheetsolve.verifying.audit import Audit

_DOWN, _ACROSS = key(0, 1, 0), key(0, 0, 1)
_FEW = 6  # inputs in a list
_SCALING = {"*", "/", "^", "POWER"}
# A formula with one of these expects some of its inputs to be empty.
_GUARDS = {"ISBLANK", "ISNUMBER", "IFERROR", "COUNT", "COUNTA"}


def check(audit: Audit, runs: list[tuple[Ints, int]]) -> None:
    """Each run is some cells of one block, with the step in key from one to the next."""
    store, reported = audit.store, set()
    for run, step in runs:
        block = audit.formulas.block_at(run[0])
        assert block
        # A formula may blank itself where it does not apply, as in a triangular table.
        run = run[(store.tags[run] != TEXT) | (store.numbers[run] != store.book.texts.add(""))]
        if len(run) < 3:
            continue
        for node, whole in block.bound.items():
            if block in reported or not (isinstance(node, Cells) and isinstance(whole, Reference)):
                continue
            first, last = node.rectangle[step != _DOWN :: 2]
            if first.fixed or last.fixed:
                continue
            reference = whole[audit.formulas.positions[run]]
            has_slid = _cell_slid if reference.is_cell else _range_slid
            if has_slid(audit, block, node, reference, step):
                reported.add(block)
                _report(audit, run, reference, step)


def _callers(block: Block, node: Node) -> set[str]:
    return {n.name for n in walk(block.root) if isinstance(n, Call) and node in n.arguments}


def _cell_slid(audit: Audit, block: Block, node: Cells, reference: Reference, step: int) -> bool:
    store, slots, callers = audit.store, reference.slots.ravel(), _callers(block, node)
    if not callers or callers & {"&", "SUM"} or block.calls & _GUARDS:
        return False
    tags, variable = store.tags[slots], np.isin(slots, audit.variables)
    if callers & {"=", "<>"}:
        return _comparison_slid(block, node, tags)
    empty = ((tags == BLANK) | (tags == TEXT)) & (audit.formulas.owners[slots] < 0) & ~variable
    if empty[0] or not empty.any():
        return False
    keys = reference.keys.ravel()
    headed = store.tags[store.index.find(keys[:1] - step)[0]] == TEXT
    labels = store.tags[store.index.find(keys[:_FEW] - (_DOWN + _ACROSS - step))]
    mostly_empty, scattered = empty[1:].mean() >= 0.5, _is_scattered(empty)
    if node.rectangle[step != _DOWN].number == 0 and reference.sheet == block.sheet:
        # In the run's own rows it may be a column with few entries, as of extra payments.
        labelled = labels[0] == TEXT and (variable[0] or not headed)
        factor = callers & _SCALING and (empty[1:].all() or not headed)
        return bool((labelled or factor) and mostly_empty and not scattered)
    # From a short list of labelled inputs, it may slide over a gap and into another table.
    leaves_list = labels[0] == TEXT and (empty[:_FEW] & (labels == BLANK)).any()
    return bool(leaves_list or (mostly_empty and not (scattered and headed)))


def _comparison_slid(block: Block, node: Cells, tags: Ints) -> bool:
    """A column of marks is compared with a constant; a key is compared with other cells."""
    calls = (n for n in walk(block.root) if isinstance(n, Call) and node in n.arguments)
    with_cells = all(isinstance(a, Cells) for call in calls for a in call.arguments)
    runs_out = len(tags) >= 2 * _FEW and (tags[_FEW:] == BLANK).all()
    return bool(with_cells and runs_out and tags[0] != BLANK)


def _is_scattered(empty: Ints) -> bool:
    """Whether entries go on to the far half, as in a column of data with gaps."""
    return len(empty) >= 8 and (~empty[len(empty) // 2 :]).mean() > 0.15


def _range_slid(audit: Audit, block: Block, node: Cells, reference: Reference, step: int) -> bool:
    store, down = audit.store, step == _DOWN
    ends = np.array([0, 1, reference.count - 1])
    first, second, last = (reference[ends[i : i + 1]] for i in range(3))
    area = first.bounds

    def filled(part: Reference) -> int:
        slots = part.occupied()
        return int(((store.tags[slots] != BLANK) | np.isin(slots, audit.variables)).sum())

    def numbers(part: Reference) -> int:
        return int((store.tags[part.occupied()] == NUMBER).sum())

    if filled(first) < area.height * area.width:
        return False
    if (area.height if down else area.width) > 1:
        # It began on a whole table, and each copy has less of it.
        top, left, bottom, right = area
        before = (top - 1, left, top - 1, right) if down else (top, left - 1, bottom, left - 1)
        past = (
            (bottom + 1, left, bottom + 1, right) if down else (top, right + 1, bottom, right + 1)
        )
        whole = not numbers(first.at(*before)) and filled(last) < filled(first)
        after = first.at(*past).occupied()
        totals = (audit.formulas.owners[after] >= 0).all() and not np.isin(
            audit.formulas.owners[after], audit.formulas.owners[first.occupied()]
        ).any()
        return whole and (not numbers(first.at(*past)) or bool(totals))
    if "SUMPRODUCT" not in _callers(block, node):
        return False
    on_variables = [np.isin(part.occupied(), audit.variables) for part in (first, second)]
    if on_variables[0].all() and not on_variables[1].any():
        return True
    offset = node.rectangle[not down].number
    return offset != 0 and numbers(first) > 0 and not numbers(second)


def _report(audit: Audit, run: Ints, reference: Reference, step: int) -> None:
    first, second, last = (reference[np.array([i])].bounds for i in (0, 1, len(run) - 1))
    top, end = audit.beside(run[0], run[0]), audit.beside(run[-1], run[0])
    way = "down" if step == _DOWN else "across"
    audit.report(
        "slid-reference",
        run[1:],
        f"{top} ({audit.formula(run[0])}) reads {first.spelled()}. Copied {way}, that slid to "
        f"{second.spelled()} here and to {last.spelled()} in {end}, away from the values that it "
        "began on.",
        f"Write {first.spelled('$')} in {top}, and copy it {way} again.",
    )
