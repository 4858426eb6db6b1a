"""A sheet's saved Solver model, evaluated by an engine other than sheetsolve.

A cell is (sheet, row, column), counted from 1.
"""

import re
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from stored_book import position

AREA = re.compile(r"(?:'((?:[^']|'')+)'|([^'!,()*+/ -]+))!(\$[A-Z]+\$\d+)(?::(\$[A-Z]+\$\d+))?")
MAX, MIN, VALUE_OF = 1, 2, 3
LE, EQ, GE, INT, BIN, DIFFERENT = range(1, 7)
SCRATCH = "typed sides"  # a sheet for the right sides that are formulas


class Formualizer:
    def __init__(self, data):
        import formualizer

        book = formualizer.Workbook.from_bytes(data)
        book.add_sheet(SCRATCH)
        self.get, self.set, self.set_formula = book.get_value, book.set_value, book.set_formula
        self.calculate = book.evaluate_all


class IronCalc:
    def __init__(self, data):
        import ironcalc

        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "book.xlsx")).write_bytes(data)
            book = ironcalc.load_from_xlsx(str(path), "en", "UTC")
        book.add_sheet(SCRATCH)
        sheets = [
            s["name"] if isinstance(s, dict) else s.name for s in book.get_worksheets_properties()
        ]

        def by_name(method, sheet, *rest):
            return method(sheets.index(sheet), *rest)

        self.get = partial(by_name, book.get_cell_value)
        self.set = partial(by_name, book.update_cell_with_number)
        self.set_formula = partial(by_name, book.update_cell_with_formula)
        self.calculate = book.evaluate


ENGINES = {"formualizer": Formualizer, "ironcalc": IronCalc}


class SavedModel:
    def __init__(self, stored, sheet, engine):
        self.stored, self.sheet = stored, sheet
        self.book = ENGINES[engine](stored.to_bytes())
        self.typed = 0
        self.variables = list(dict.fromkeys(self.cells(self.saved("adj"))))
        self.objective = self.cells(self.saved("opt"))[0] if self.saved("opt") else None
        self.sense = int(self.saved("typ") or MAX)
        self.target = float(self.saved("val") or 0)
        self.rows, self.kinds, self.permutations = [], {}, []
        index = {cell: i for i, cell in enumerate(self.variables)}
        for n in range(1, int(self.saved("num") or 0) + 1):
            left, relation = self.cells(self.saved(f"lhs{n}")), int(self.saved(f"rel{n}"))
            if relation >= INT:
                self.kinds.update(
                    {index[c]: max(relation, self.kinds.get(index[c], 0)) for c in left}
                )
                if relation == DIFFERENT:
                    self.permutations.append([index[c] for c in left])
                continue
            right = self.side(self.saved(f"rhs{n}"))
            self.rows += [
                (a, relation, b)
                for a, b in zip(left, right * len(left) if len(right) == 1 else right, strict=True)
            ]
        self.relations = np.array([relation for _, relation, _ in self.rows])
        self.saved_point = np.array([stored.value(*c) or 0 for c in self.variables], float)
        self.current = self.saved_point.copy()
        self.floored = np.full(len(index), self.saved("neg") == "1")
        floors = [
            i
            for i, (a, relation, b) in enumerate(self.rows)
            if a in index and relation != LE and (isinstance(b, float) or b[0] != SCRATCH)
        ]
        if floors and self.floored.any():
            # A right side that moves with the variables is no bound, so the floor of 0 stays.
            here, there = (
                self.evaluate(self.saved_point + step)[2]
                for step in (0, np.random.default_rng(0).uniform(1, 9, len(index)))
            )
            self.floored[[index[self.rows[i][0]] for i in floors if here[i] == there[i]]] = False

    def saved(self, name):
        return self.stored.names.get((self.sheet, "solver_" + name))

    def expand(self, text):
        name = text.rpartition("!")[2].lower()
        found = self.stored.names.get((self.sheet, name)) or self.stored.names.get((None, name))
        return self.expand(found) if found else text

    def cells(self, text):
        text = self.expand(text)
        if AREA.sub("", text).strip(","):
            raise ValueError(f"not a reference: {text}")
        found = []
        for quoted, bare, first, last in AREA.findall(text):
            (top, left), (bottom, right) = position(first), position(last or first)
            sheet = bare or quoted.replace("''", "'")
            found += [(sheet, r, c) for r in range(top, bottom + 1) for c in range(left, right + 1)]
        return found

    def side(self, text):
        with suppress(ValueError):
            return [float(text)]
        with suppress(ValueError):
            return self.cells(text)
        self.typed += 1
        self.book.set_formula(SCRATCH, self.typed, 1, "=" + self.expand(text))
        return [(SCRATCH, self.typed, 1)]

    def number(self, cell):
        value = cell if isinstance(cell, float) else self.book.get(*cell)
        return (
            0.0
            if value in (None, "")
            else float(value)
            if isinstance(value, int | float)
            else np.nan
        )

    def evaluate(self, x):
        """The objective, the left sides and the right sides at x."""
        for i in np.flatnonzero(x != self.current):
            self.book.set(*self.variables[i], float(x[i]))
        self.current = np.array(x, float)
        self.book.calculate()
        left, right = (np.array([self.number(row[k]) for row in self.rows]) for k in (0, 2))
        return self.number(self.objective or 0.0), left, right

    def check(self, x):
        """The objective at x, and what is wrong with x, or None."""
        objective, left, right = self.evaluate(x)
        if not np.isfinite([objective, *left, *right]).all():
            return objective, "an error value in the objective or a constraint"
        excess = np.select(
            [self.relations == LE, self.relations == GE],
            [left - right, right - left],
            abs(left - right),
        )
        broken = np.flatnonzero(excess > 1e-5 * (1 + np.maximum(abs(left), abs(right))))
        if broken.size:
            first = broken[0]
            return objective, f"{self.rows[first][0]} off its limit by {excess[first]:.3g}"
        if (x[self.floored] < -1e-6).any():
            return objective, "a negative variable"
        if any(
            abs(x[i] - round(x[i])) > 1e-5 or (k == BIN and round(x[i]) not in (0, 1))
            for i, k in self.kinds.items()
        ):
            return objective, "an integer or binary variable is not"
        if any(sorted(np.round(x[p])) != list(range(1, len(p) + 1)) for p in self.permutations):
            return objective, "not a permutation"
        if (
            self.sense == VALUE_OF
            and self.objective
            and abs(objective - self.target) > 1e-5 * (1 + abs(self.target))
        ):
            return objective, "the target is missed"
        return objective, None

    def reaches(self, objective, best):
        if self.sense == VALUE_OF or not self.objective:
            return True
        shortfall = (best - objective) if self.sense == MAX else (objective - best)
        return shortfall <= 2e-5 * abs(best) + 1e-7
