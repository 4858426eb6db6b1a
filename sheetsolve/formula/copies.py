"""Finding which cells can be calculated together, without tokenising most of them.

With its row numbers, column letters and other digits taken out, a formula is a skeleton. That is
done for a whole sheet at once. One formula of each skeleton is then tokenised, to learn which of
the parts taken out are references and which are numbers.

Formulas that agree in all of those are copies. Where a skeleton has many formulas that are not
copies, they still make one group, whose references and numbers vary from cell to cell.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW
from sheetsolve.cells.book import CopiedFormulas
from sheetsolve.formula.template import Template
from sheetsolve.formula.tokens import Coordinate, Rectangle, Token, Varying, edge_spans, scan

# Fewer formulas than this are tokenised one by one.
_FEW = 4
# So many sets of copies, each this small, are worth calculating as one.
_MANY, _SMALL = 32, 8
_LONGEST_DIGITS = 18


@dataclass(frozen=True)
class Varied:
    """In place of a Template, for cells whose formulas are alike but not copies."""

    tokens: tuple[Token, ...]
    formulas: CopiedFormulas
    cells: Ints

    @cached_property
    def _texts(self) -> dict[tuple[int, int], int]:
        formulas, cells = self.formulas, self.cells
        places = zip(formulas.rows[cells].tolist(), formulas.columns[cells].tolist())
        return dict(zip(places, formulas.spelled_by[cells].tolist()))

    def spelled(self, row: int, column: int) -> str:
        return _template(self.formulas, self._texts[row, column]).spelled(row, column)


def _template(formulas: CopiedFormulas, text: int) -> Template:
    anchor = int(formulas.anchor_rows[text]), int(formulas.anchor_columns[text])
    return Template.of(formulas.texts[text], *anchor)


class _Skeletons:
    """Each run of digits is a part, and so are up to three capitals before one."""

    def __init__(self, texts: list[str]) -> None:
        joined = "\n".join(["", *texts, "\n"])
        encoding, width = ("ascii", "u1") if joined.isascii() else ("utf-32-le", "<u4")
        self.chars: Ints = np.frombuffer(joined.encode(encoding, "surrogatepass"), width)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self.offsets = np.cumsum(lengths + 1) - lengths
        chars = self.chars
        digit, capital = chars - ord("0") < 10, chars - ord("A") < 26
        letter = np.zeros(len(chars), bool)
        letter[:-2] = capital[:-2] & (digit[1:-1] | (digit[2:] & (chars[1:-1] == ord("$"))))
        for _ in range(2):
            letter[:-1] |= capital[:-1] & letter[1:]
        inside = digit | letter
        continues = np.append(False, (digit[1:] & digit[:-1]) | (letter[1:] & letter[:-1]))
        self.starts = np.flatnonzero(inside & ~continues)
        self.stops = np.flatnonzero(inside[:-1] & ~continues[1:]) + 1
        self.firsts = self.starts.searchsorted(self.offsets)

        skeleton = (
            np.maximum(chars, 1) * ~inside
            + digit * np.uint8(ord("0"))
            + letter * np.uint8(ord("A"))
        )
        skeleton[self.offsets - 1] = 0
        spelled = skeleton[~continues][1:-2].tobytes().decode(encoding, "surrogatepass").split("\0")
        numbers = {skeleton: i for i, skeleton in enumerate(dict.fromkeys(spelled))}
        self.of_text = np.fromiter(map(numbers.__getitem__, spelled), np.int64, len(spelled))

    def values(self, parts: Ints) -> tuple[Ints, Ints]:
        """The same part of formulas with one skeleton: as numbers, and their lengths."""
        starts = self.starts[parts]
        lengths = self.stops[parts] - starts
        base, zero = (26, ord("A") - 1) if self.chars[starts[0]] >= ord("A") else (10, ord("0"))
        values = (self.chars[starts] - zero).astype(np.int64)
        for place in range(1, min(lengths.max(), _LONGEST_DIGITS)):
            more = values * base + self.chars.take(starts + place, mode="clip") - zero
            values = np.where(lengths > place, more, values)
        return values, lengths

    def numbers(self, starts: Ints, stops: Ints) -> Floats:
        places = starts[:, None] + np.arange((stops - starts).max())
        digits = np.where(places < stops[:, None], self.chars.take(places, mode="clip"), 0)
        if (digits == digits[0]).all():
            digits = digits[:1]
        spelled = digits.astype(np.uint8).view(f"S{places.shape[1]}").ravel()
        return np.broadcast_to(spelled.astype(np.float64), len(starts))


def _sets(labels: Ints) -> list[Ints]:
    """The positions of each label."""
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(order)]
    return [order[start:stop] for start, stop in pairwise(edges)]


def _alike(columns: Sequence[Ints | Floats], count: int) -> Ints:
    """Labels from 0, equal for the positions that are equal in every column."""
    labels = np.zeros(count, np.int64)
    if differing := [column for column in columns if column.min() != column.max()]:
        order = np.lexsort(differing)
        changes = np.any([column[order[1:]] != column[order[:-1]] for column in differing], axis=0)
        labels[order[1:]] = np.cumsum(changes)
    return labels


class _Family:
    """The formulas of one skeleton, with a column of values for each coordinate and number."""

    def __init__(self, formulas: CopiedFormulas, skeletons: _Skeletons, texts: Ints) -> None:
        self.skeletons, self.texts = skeletons, texts
        anchors = formulas.anchor_rows[texts], formulas.anchor_columns[texts]
        text, offset = formulas.texts[texts[0]], skeletons.offsets[texts[0]]
        self._firsts = skeletons.firsts[texts]
        own = slice(self._firsts[0], skeletons.starts.searchsorted(offset + len(text)))
        self._spans = list(
            zip((skeletons.starts[own] - offset).tolist(), (skeletons.stops[own] - offset).tolist())
        )
        self._ending = {stop: i for i, (_, stop) in enumerate(self._spans)}
        self._unused = set(range(len(self._spans)))
        self.odd = np.zeros(len(texts), bool)  # where a reference is off the sheet, so a name
        self.parameters: dict[
            tuple[int, int], Floats | Ints
        ] = {}  # by token, and by edge within that
        self.repeats: list[tuple[int, int]] = []  # one cell's bottom and right are its top and left
        scanned = list(scan(text, int(anchors[0][0]), int(anchors[1][0])))
        in_array = False
        for i, ((kind, token), match) in enumerate(scanned):
            in_array = token == "{" or (in_array and token != "}")
            if isinstance(token, Rectangle):
                for edge, span in enumerate(spans := edge_spans(match)):
                    if edge > 1 and span == spans[edge - 2]:
                        self.repeats.append((i, edge))
                    elif span:
                        self.parameters[i, edge] = self._coordinate(
                            token[edge], span, edge % 2, anchors[edge % 2]
                        )
            elif kind == "number" and not in_array:
                self._number(i, *match.span())
            elif kind == "name" and match.lastgroup != kind:
                self.odd[:] = True
        # What is neither, as the digits in a sheet's name, must be the same throughout a group.
        self.rest = []
        for part in self._unused:
            values, lengths = skeletons.values(self._firsts + part)
            self.rest += [values, lengths]
            self.odd |= lengths > _LONGEST_DIGITS
        self.rest.append(self.odd * (texts + 1))

    def _coordinate(self, own: Coordinate, span: tuple[int, int], axis: int, anchors: Ints) -> Ints:
        part = self._ending.get(span[1])
        if part is None:
            numbers = np.full(len(anchors), own.number + (0 if own.fixed else anchors[0]))
        else:
            self._unused.discard(part)
            numbers, lengths = self.skeletons.values(self._firsts + part)
            self.odd |= (
                (numbers < 1) | (numbers > (LAST_COLUMN if axis else LAST_ROW)) | (lengths > 7)
            )
        return numbers if own.fixed else numbers - anchors

    def _number(self, token: int, start: int, stop: int) -> None:
        inside = [i for i, span in enumerate(self._spans) if start <= span[0] < stop]
        if inside:
            first, last = inside[0], inside[-1]
            starts = self.skeletons.starts[self._firsts + first] - (self._spans[first][0] - start)
            stops = self.skeletons.stops[self._firsts + last] + (stop - self._spans[last][1])
            if all(
                self.skeletons.chars[self.skeletons.starts[self._firsts[0] + i]] < 65
                for i in inside
            ):
                self._unused.difference_update(inside)
                self.parameters[token, 0] = numbers = self.skeletons.numbers(starts, stops)
                self.odd |= np.isinf(numbers)

    def varied(self, own: Template, members: Ints) -> tuple[Token, ...]:
        """The tokens of one member, with whatever differs among these in place of its own."""
        tokens = list(own.tokens)
        shared: dict[tuple[str, bytes], Varying] = {}  # so that x*x is still seen as a square
        repeated = {
            (i, edge): self.parameters[i, edge - 2]
            for i, edge in self.repeats
            if (i, edge - 2) in self.parameters
        }
        for (i, edge), column in (self.parameters | repeated).items():
            values, (kind, token) = column[members], tokens[i]
            if values.min() != values.max():
                varying = shared.setdefault((kind, values.tobytes()), Varying(values))
                if isinstance(token, Rectangle):
                    tokens[i] = (
                        kind,
                        token._replace(
                            **{token._fields[edge]: Coordinate(varying, token[edge].fixed)}
                        ),
                    )
                else:
                    tokens[i] = kind, varying
        return tuple(tokens)


def group(
    formulas: CopiedFormulas, by_shape: bool = True
) -> Iterator[tuple[Template | Varied, Ints]]:
    """Each group's formula, with the positions of its cells. Without `by_shape`, only copies."""
    if not formulas.texts:
        return
    copies: dict[tuple[Token, ...], tuple[Template, list[Ints]]] = {}
    merged: list[tuple[_Family, Ints]] = []

    def add(texts: Ints) -> None:
        template = _template(formulas, int(texts[0]))
        copies.setdefault(template.tokens, (template, []))[1].append(texts)

    skeletons = _Skeletons(formulas.texts)
    users = np.bincount(formulas.spelled_by)
    for texts in _sets(skeletons.of_text):
        if len(texts) < _FEW:
            for text in texts[:, None]:
                add(text)
            continue
        family = _Family(formulas, skeletons, texts)
        for members in _sets(_alike(family.rest, len(texts))):
            labels = _alike(
                [column[members] for column in family.parameters.values()], len(members)
            )
            small = np.bincount(labels, users[texts[members]]) < _SMALL
            if by_shape and small.sum() >= _MANY:
                merged.append((family, members[small[labels]]))
                members, labels = members[~small[labels]], labels[~small[labels]]
            for same in _sets(labels) if len(labels) else ():
                add(texts[members[same]])
    yield from _with_cells(formulas, list(copies.values()), merged)


def _with_cells(
    formulas: CopiedFormulas,
    copies: list[tuple[Template, list[Ints]]],
    merged: list[tuple[_Family, Ints]],
) -> Iterator[tuple[Template | Varied, Ints]]:
    of_text = np.empty(len(formulas.texts), np.int64)
    for number, (_, parts) in enumerate(copies):
        for texts in parts:
            of_text[texts] = number
    for number, (family, members) in enumerate(merged, len(copies)):
        of_text[family.texts[members]] = number
    cells_of = _sets(of_text[formulas.spelled_by])
    groups: list[tuple[Template | Varied, Ints]] = [
        (t, cells) for (t, _), cells in zip(copies, cells_of)
    ]
    for (family, _), cells in zip(merged, cells_of[len(copies) :]):
        texts = formulas.spelled_by[cells]
        tokens = family.varied(_template(formulas, int(texts[0])), family.texts.searchsorted(texts))
        groups.append((Varied(tokens, formulas, cells), cells))
    # Reading order is usually close to the order of calculation.
    yield from sorted(groups, key=lambda group: group[1][0])
