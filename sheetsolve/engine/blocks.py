"""A workbook compiled to blocks: each formula once, with all the cells that hold its like."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.book import ArrayFormula, DataTable
from sheetsolve.cells.reference import Edge, Reference, compact
from sheetsolve.cells.store import Store, key
from sheetsolve.engine.binding import Names, Place
from sheetsolve.formula.copies import Varied, group
from sheetsolve.formula.parser import parse
from sheetsolve.formula.syntax import Call, Cells, Name, Node, TablePart, Unreadable, walk
from sheetsolve.formula.template import Template
from sheetsolve.formula.tokens import FormulaError
from sheetsolve.functions.signature import Kind
from sheetsolve.functions.site import Areas, Operand
from sheetsolve.functions.table import find

# By sheet, top row and left column.
Arrays = dict[tuple[int, int, int], ArrayFormula]


@dataclass(eq=False)
class Block:
    sheet: int
    template: Template | Varied | None
    root: Node
    rows: Ints
    columns: Ints
    outputs: Ints  # slots, of shape (cells, rows, columns): an array formula fills an area
    is_array: bool = False
    spills: bool = False
    table: DataTable | None = None

    # The rest follow from linking.
    strays: bool = False  # it may read cells that it does not name, if only in a branch
    bound: dict[Node, Operand] = field(default_factory=dict)
    reaches: list[Reference] = field(default_factory=list)  # whose values it may read
    reads: list[Ints] = field(default_factory=list)  # at least the slots in those
    calls: set[str] = field(default_factory=set)
    precedents: list["Block"] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def slots(self) -> Ints:
        return self.outputs[:, 0, 0]

    def reading(self, test: Callable[[Ints], Bools]) -> Bools:
        """Which of its cells name a cell whose slot passes the test."""
        found = np.zeros(len(self), bool)
        for reference in self.reaches:
            if reference.is_cell:
                found |= test(reference.slots.ravel())
            elif reference.count == 1:
                found |= test(reference.occupied()).any()
            else:
                index = reference.store.index
                cells, starts, stops = index.spans(reference.sheet, *reference.edges)
                first = starts.min(initial=len(index.slots))
                passed = np.cumsum(np.append(0, test(index.slots[first : stops.max(initial=0)])))
                found[cells[passed[stops - first] > passed[starts - first]]] = True
        return found


def _tree(template: Template | Varied) -> Node:
    try:
        return parse(template.tokens, whole_cell=True)
    except FormulaError as error:
        return Unreadable(f"has a formula that cannot be read: {error}")


def typed_block(
    text: str, sheet: int, row: int, column: int, outputs: Ints, is_array: bool
) -> Block:
    """A formula from outside the file, spelled as it would be in one cell."""
    template = Template.of(text, row, column)
    return Block(
        sheet, template, _tree(template), np.array([row]), np.array([column]), outputs, is_array
    )


def _area_keys(sheet: int, rows: Ints, columns: Ints, height: int, width: int) -> Ints:
    corners = key(sheet, rows, columns).reshape(-1, 1, 1)
    return corners + key(0, np.arange(height)[:, None], np.arange(width))


def _copied_blocks(store: Store, by_shape: bool) -> Iterator[Block]:
    for position, sheet in enumerate(store.book.sheets):
        for template, cells in group(sheet.formulas, by_shape):
            rows, columns = sheet.formulas.rows[cells], sheet.formulas.columns[cells]
            outputs = store.index.find(key(position, rows, columns)).reshape(-1, 1, 1)
            yield Block(position, template, _tree(template), rows, columns, outputs)


def _area_blocks(store: Store, arrays: Arrays) -> list[Block]:
    """Array formulas and Data Tables. Their outputs are still keys, as some may have no slot."""
    alike: dict[tuple[object, ...], tuple[Template, list[Area]]] = {}
    blocks = []
    for (sheet, *_), array in arrays.items():
        area = array.area
        template = Template.of(array.text, area.top, area.left)
        kind = (sheet, array.spills, template.tokens, area.height, area.width)
        alike.setdefault(kind, (template, []))[1].append(area)
    for (sheet, spills, *_), (template, areas) in alike.items():  # type: ignore[assignment]
        rows, columns = np.array(areas).T[:2]
        keys = _area_keys(sheet, rows, columns, areas[0].height, areas[0].width)
        blocks.append(
            Block(sheet, template, _tree(template), rows, columns, keys, True, bool(spills))
        )
    for sheet, content in enumerate(store.book.sheets):
        for table in content.data_tables:
            rows, columns = np.array([table.area]).T[:2]
            keys = _area_keys(sheet, rows, columns, table.area.height, table.area.width)
            blocks.append(Block(sheet, None, Node(), rows, columns, keys, True, table=table))
    return blocks


class Formulas:
    """The blocks, and for each slot the block that calculates it."""

    def __init__(self, store: Store, by_shape: bool) -> None:
        self.store = store
        self.names = Names(store.book)
        self.arrays: Arrays = {
            (position, array.area.top, array.area.left): array
            for position, sheet in enumerate(store.book.sheets)
            for array in sheet.arrays
        }
        self.owners: Ints = np.empty(0, np.int32)
        self.positions: Ints = np.empty(0, np.int32)  # among the owner's cells
        self._copied = list(_copied_blocks(store, by_shape))
        self.place_arrays()

    def place_arrays(self) -> None:
        """Make the blocks that fill areas. Called again when a spill changes size."""
        areas = _area_blocks(self.store, self.arrays)
        inputs = [
            key(block.sheet, *cell)
            for block in areas
            if block.table
            for cell in (block.table.row_input, block.table.column_input)
            if cell
        ]
        self.store.occupy(
            np.concatenate([np.array(inputs, int), *(b.outputs.ravel() for b in areas)])
        )
        for block in areas:
            block.outputs = self.store.index.find(block.outputs)
        self.blocks = self._copied + areas
        self.link()

    def enter(self, block: Block) -> None:
        """Add a formula that the file did not have."""
        self._copied.append(block)
        self.blocks.append(block)
        self.make_room()
        self.owners[block.outputs] = len(self.blocks) - 1

    def make_room(self) -> None:
        """For cells added to the store."""
        added = len(self.store) - len(self.owners)
        self.owners = np.pad(self.owners, (0, added), constant_values=-1)
        self.positions = np.pad(self.positions, (0, added))

    def link(self) -> None:
        """Bind every reference to slots. Called again when cells are added to the store."""
        # The order found for cells that read each other, which holds until the next linking.
        self.levels: dict[object, list[Ints]] = {}
        self.owners = np.full(len(self.store), -1, np.int32)
        self.positions = np.zeros(len(self.store), np.int32)
        for number, block in enumerate(self.blocks):
            self.owners[block.outputs] = number
            self.positions[block.outputs] = np.arange(len(block)).reshape(-1, 1, 1)
        known: dict[tuple[int, Area], tuple[Ints, list[Block]]] = {}
        for block in self.blocks:
            self._bind(block)
            block.reads, block.precedents = [], []
            for reference in block.reaches:
                if reference.is_cell:
                    slots = reference.slots.ravel()
                    owners = self.blocks_of(slots)
                elif (place := (reference.sheet, reference.bounds)) in known:
                    slots, owners = known[place]
                else:
                    slots = reference.occupied()
                    owners = self.blocks_of(slots)
                    known[place] = slots, owners
                block.reads.append(slots)
                block.precedents += owners

    def blocks_of(self, slots: Ints) -> list[Block]:
        owners = self.owners[slots]
        if owners.size > 8:
            owners = owners[np.append(True, owners[1:] != owners[:-1])]
        return [self.blocks[owner] for owner in dict.fromkeys(owners.tolist()) if owner >= 0]

    def place(
        self, sheet: int, rows: Edge, columns: Edge, cells: Ints | slice = slice(None)
    ) -> Place:
        return Place(self.store, self.names, sheet, compact(rows), compact(columns), cells)

    def _bind(self, block: Block) -> None:
        block.bound, block.reaches, block.calls, block.strays = {}, [], set(), False
        if block.table:
            top, left, bottom, right = block.table.area
            headers = [(top - 1, left - 1, top - 1, right), (top, left - 1, bottom, left - 1)]
            block.reaches = [Reference(self.store, block.sheet, *edges) for edges in headers]
        place = self.place(block.sheet, block.rows, block.columns)
        for node in walk(block.root, lambda node: self._valued_parts(node, block.sheet)):
            if isinstance(node, Call):
                block.calls.add(node.name)
                block.strays = block.strays or self._strays(node, place)
            elif isinstance(node, Name) and node.function:
                block.calls.add(node.function)
                block.strays |= bool((declared := find(node.function)) and declared.strays)
            elif isinstance(node, Unreadable) and not node.is_link:
                block.strays = True
            elif isinstance(node, Cells | TablePart):
                operand = block.bound[node] = place.bind(node)
                parts = operand.parts if isinstance(operand, Areas) else (operand,)
                block.reaches += [part for part in parts if isinstance(part, Reference)]

    def _strays(self, call: Call, place: Place) -> bool:
        declared = find(call.name)
        strays = declared.strays if declared else False
        if isinstance(strays, bool):
            return strays
        addresses = (self._address(argument, place.sheet) for argument in call.arguments)
        bound = (address and place.bind(address) for address in addresses)
        return strays([operand if isinstance(operand, Reference) else None for operand in bound])

    def _valued_parts(self, node: Node, sheet: int) -> tuple[Node, ...]:
        """A node's children, through names, without the references that are only addresses."""
        if isinstance(node, Name):
            definition = self.names.definition(node, sheet)
            return (definition,) if definition else ()
        if not isinstance(node, Call):
            return node.children
        if not (function := find(node.name)):
            # It may be a name that holds a LAMBDA, whose formula reads cells of its own.
            return (*node.children, *self._valued_parts(Name((), node.name.lower()), sheet))
        if (parameters := function.signature.parameters(len(node.arguments))) is None:
            return node.children
        return tuple(
            argument
            for parameter, argument in zip(parameters, node.arguments)
            if parameter.kind is not Kind.PLACE or not self._address(argument, sheet)
        )

    def _address(self, node: Node, sheet: int) -> Cells | TablePart | None:
        meant = self.names.definition(node, sheet) if isinstance(node, Name) else node
        return meant if isinstance(meant, Cells | TablePart) else None

    def block_at(self, slot: int) -> Block | None:
        return self.blocks[owner] if (owner := self.owners[slot]) >= 0 else None

    def formula(self, slot: int) -> str | None:
        """The text of a cell's formula, as the file spells it."""
        block, cell = self.block_at(slot), self.positions[slot]
        if block is None or block.template is None:
            return "{=TABLE()}" if block else None
        text = "=" + block.template.spelled(int(block.rows[cell]), int(block.columns[cell]))
        return "{" + text + "}" if block.is_array and not block.spills else text

    def named_by(self, slot: int) -> Ints:
        """The occupied cells that one cell's formula names."""
        block, cell = self.block_at(slot), self.positions[slot : slot + 1]
        parts = [reference[cell].occupied() for reference in block.reaches] if block else []
        return np.concatenate([np.empty(0, np.int64), *parts])
