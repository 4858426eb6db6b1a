"""Plant one fault at a time in copies of clean workbooks, and count those that `verify` finds.

    python benchmarks/plant_faults.py [FOLDER...] [--each 30] [--seed 0]

The workbooks are the solved examples, some generated fits, and those in the folders that verify
clean. Sites are chosen with openpyxl, without the checks' help. A fault counts as found only if
its rule is reported at a cell that the planter names.
"""

# A planter with no site for its fault falls through and gives None.
# ruff: noqa: RET503

import argparse
import io
import random
import re
import sys
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import openpyxl
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils import get_column_letter
from openpyxl.workbook.defined_name import DefinedName

import sheetsolve
from sheetsolve.api.verify import verify
from sheetsolve.cells.address import quoted
from sheetsolve.cells.values import Values
from sheetsolve.files.document import Document
from sheetsolve.files.paths import gather

EXAMPLES = gather([Path(__file__).parent.parent / "workbooks"])  # but no outputs made from them
LARGEST_FILE = 60_000
SECONDS = 2
CELL = re.compile(r"(?<![\w!:$'\"])(\$?[A-Z]{1,2})(\$?\d+)(?![\w(:!])")
FIXED = re.compile(r"(?<![\w!:])\$[A-Z]{1,2}\$\d+(?::\$[A-Z]{1,2}\$\d+)?(?![\w(:])")
TOTAL = re.compile(r"=(?:SUM|AVERAGE)\(\$?([A-Z]+)\$?(\d+):\$?([A-Z]+)\$?(\d+)\)")


def as_bytes(source):
    stream = io.BytesIO()
    source.save(stream)
    return stream.getvalue()


def recalculated(book):
    return as_bytes(Document(as_bytes(book)).patch())


def is_formula(cell):
    return isinstance(cell.value, str) and cell.value.startswith("=")


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def name(cell):
    return f"{quoted(cell.parent.title)}!{cell.coordinate}"


def copied(cell, to):
    try:
        return Translator(cell.value, cell.coordinate).translate_formula(to.coordinate)
    except TranslatorError:
        return None


@dataclass
class Plant:
    rules: set[str]
    cells: list
    data: bytes | None = None  # else the edited workbook, recalculated


class Copy:
    """A clean workbook to edit. Each planter gives None if it has no site for its fault."""

    def __init__(self, data, rng):
        self.data, self.rng = data, rng
        self.book = openpyxl.load_workbook(io.BytesIO(data))
        self.values = sheetsolve.Workbook(data)

    def value(self, cell):
        return self.values[name(cell)]

    def pick(self, items):
        items = list(items)
        return self.rng.choice(items) if items else None

    @cached_property
    def formulas(self):
        cells = (cell for sheet in self.book for cell in list(sheet._cells.values()))
        return [cell for cell in cells if is_formula(cell) and is_number(self.value(cell))]

    @cached_property
    def runs(self):
        """Lines of five or more copies of a formula that names cells."""
        found = []
        for step in ((1, 0), (0, 1)):
            taken = set()
            for cell in self.formulas:
                run = [cell]
                while cell not in taken and copied(cell, after := run[-1].offset(*step)) == (
                    after.value or ""
                ):
                    run.append(after)
                taken.update(run)
                if len(run) >= 5 and run[0].value != run[1].value:
                    found.append(run)
        return found

    @cached_property
    def totals(self):
        """Plain totals of a row or a column of five or more numbers, each with those cells."""
        found = []
        for cell in self.formulas:
            if (match := TOTAL.fullmatch(cell.value)) and (
                match[1] == match[3] or match[2] == match[4]
            ):
                cells = self.cells(cell.parent, "{}{}:{}{}".format(*match.groups()))
                if len(cells) >= 5 and all(is_number(self.value(c)) for c in cells):
                    found.append((cell, cells))
        return found

    def cells(self, sheet, text):
        found = []
        for part in text.split(","):
            area = part.rpartition("!")[2].replace("$", "")
            if not re.fullmatch(r"[A-Z]+\d+(:[A-Z]+\d+)?", area):
                return []
            found += [c for row in sheet[area if ":" in area else f"{area}:{area}"] for c in row]
        return found

    @cached_property
    def model(self):
        """A sheet with a saved model that has an objective."""
        sheets = (s for s in self.book if self.named("opt", s) and self.named("adj", s))
        return self.pick(s for s in sheets if self.setting("typ", s) != "3")

    def setting(self, key, sheet=None):
        found = (sheet or self.model).defined_names.get(f"solver_{key}")
        return found.attr_text if found else ""

    def named(self, key, sheet=None):
        return self.cells(sheet or self.model, self.setting(key, sheet))

    def define(self, key, text):
        self.model.defined_names[f"solver_{key}"] = DefinedName(f"solver_{key}", attr_text=text)

    def constraints(self, *relations):
        count = int(self.setting("num") or 0) if self.model else 0
        return [n for n in range(1, count + 1) if self.setting(f"rel{n}") in relations]

    def labelled(self, label):
        """The cell to the right of a label of the generated fits."""
        cells = self.book.active._cells.values() if self.book.active.title == "Fit" else ()
        return next((cell.offset(0, 1) for cell in list(cells) if cell.value == label), None)


def stale_value(copy):
    if cell := copy.pick(copy.formulas):
        document = Document(copy.data, by_shape=False)
        document.calculator.calculate()
        wrong = Values(np.array(copy.value(cell) * 1.01 + 0.01))
        document.calculator.store.write(document.slots(name(cell)), wrong)
        return Plant({"stale-value"}, [cell], as_bytes(document.patch()))


def error_value(copy):
    if cell := copy.pick(copy.formulas):
        cell.value = f"=({cell.value[1:]})" + copy.pick(["/0", '*"x"', "+#REF!", "+SQRT(-1)"])
        return Plant({"error-value"}, [cell])


def circular_reference(copy):
    if total := copy.pick(t for t in copy.totals if is_formula(t[1][1])):
        cell, cells = total
        cells[1].value += f"+{cell.coordinate}"
        return Plant({"circular-reference"}, [cell, cells[1]])


def moved_point(copy):
    """With its objective changed, an optimum has become either worse or infeasible."""
    if copy.model:
        (objective,), variables = copy.named("opt"), copy.named("adj")
        before, cell = copy.value(objective), copy.pick(variables)
        cell.value = copy.values[name(cell)] = (cell.value or 0) * copy.pick([0.5, 1.5]) + 1
        after = copy.value(objective)
        if is_number(after) and abs(after - before) > 1e-3 * abs(before) + 1e-6:
            sides = [c for n in copy.constraints(*"123456") for c in copy.named(f"lhs{n}")]
            rules = {"not-optimal", "unsolved-fit", "infeasible-point"}
            return Plant(rules, [objective, cell, *sides])


def broken_constraint(copy):
    if (n := copy.pick(copy.constraints("1", "3"))) and (cells := copy.named(f"lhs{n}")):
        sign = 1 if copy.setting(f"rel{n}") == "1" else -1
        worst = max(sign * (copy.value(cell) or 0) for cell in cells)
        copy.define(f"rhs{n}", repr(sign * (worst - 0.01 * abs(worst) - 0.01)))
        return Plant({"infeasible-point", "infeasible-model"}, [*cells, *copy.named("opt")])


def deleted_constraint_cells(copy):
    if n := copy.pick(copy.constraints(*"123")):
        copy.define(copy.pick(["lhs", "rhs"]) + str(n), f"{quoted(copy.model.title)}!#REF!")
        return Plant({"broken-model"}, copy.named("opt"))


def idle_variable(copy):
    if copy.model:
        cell = copy.model.cell(2, copy.model.max_column + 3, 1)
        place = f"{quoted(copy.model.title)}!${cell.column_letter}$2"
        copy.define("adj", f"{copy.setting('adj')},{place}")
        return Plant({"idle-variable"}, [cell])


def integers_ignored(copy):
    n = copy.pick(copy.constraints("4", "5"))
    if n and copy.setting("eng") != "3" and (cell := copy.pick(copy.named(f"lhs{n}"))):
        copy.define("rlx", "1")
        cell.value = 0.5
        return Plant({"integers-ignored"}, [cell])


def simplex_on_a_curve(copy):
    if copy.model and copy.setting("eng") == "2" and is_formula(cell := copy.named("opt")[0]):
        cell.value += f"+{copy.pick(copy.named('adj')).coordinate}^2"
        return Plant({"simplex-nonlinear"}, [cell])


def held_at_zero(copy):
    if copy.model and (cell := copy.labelled("b")) and cell.value < 0:
        copy.define("neg", "1")
        return Plant({"held-at-zero"}, [cell], solved(as_bytes(copy.book)))


def unsolved_fit(copy):
    if cell := copy.labelled(copy.pick("ab")):
        cell.value *= copy.pick([0.9, 1.1, 2])
        return Plant({"unsolved-fit"}, [copy.labelled("SSE")])


def total_misses_rows(copy):
    if cell := copy.labelled("SSE"):
        cut = copy.pick([1, 2, 3])
        cell.value = re.sub(r"(?<=:[A-Z])\d+", lambda end: str(int(end[0]) - cut), cell.value)
        return Plant({"fit-misses-rows"}, [cell])


def wrong_count(copy):
    if cell := copy.labelled("RMSE"):
        cell.value = cell.value[:-1].replace("/", "/(") + copy.pick(["+1", "-1", "+5", "*2"]) + "))"
        return Plant({"rmse-count"}, [cell])


def odd_formula(copy):
    if run := copy.pick(copy.runs):
        cell = copy.pick(run[1:])
        edits = [
            CELL.sub(lambda m: f"{m[1]}{int(m[2].lstrip('$')) + 1}", cell.value, count=1),
            cell.value.replace("+", "-", 1),
            cell.value.replace("*", "/", 1),
            cell.value + "*1.1",
        ]
        cell.value = copy.pick(edit for edit in edits if edit != cell.value)
        return Plant({"odd-formula"}, [cell])


def typed_over(copy):
    if (run := copy.pick(copy.runs)) and is_number(value := copy.value(cell := copy.pick(run[1:]))):
        cell.value = round(value, 2)
        return Plant({"overwritten-formula"}, [cell])


def short_range(copy):
    if total := copy.pick(copy.totals):
        cell, cells = total
        cell.value = f"{cell.value.partition('(')[0]}({cells[0].coordinate}:{cells[-2].coordinate})"
        # One total cut short among its copies is also an odd formula.
        return Plant({"short-range", "fit-misses-rows", "odd-formula"}, [cell])


def missing_dollars(copy):
    if run := copy.pick(run for run in copy.runs if FIXED.search(run[0].value)):
        fixed = copy.pick(FIXED.findall(run[0].value))
        run[0].value = FIXED.sub(
            lambda m: m[0].replace("$", "") if m[0] == fixed else m[0], run[0].value
        )
        for cell in run[1:]:
            cell.value = copied(run[0], cell)
        return Plant({"slid-reference"}, run[:2])


def number_as_text(copy):
    variables = [c for sheet in copy.book for c in copy.named("adj", sheet)]
    cells = (c for _, cells in copy.totals for c in cells if is_number(c.value))
    if cell := copy.pick(c for c in cells if c not in variables):
        cell.value = str(cell.value)
        return Plant({"number-as-text"}, [cell])


def negated_power(copy):
    if run := copy.pick(copy.runs):
        form = copy.pick(["=-({})^2", "=EXP(-({})^2/2)", "=1+2*-({})^2"])
        for cell in run:
            cell.value = form.format(cell.value[1:])
        return Plant({"negated-power"}, run[:1])


PLANTERS = [
    *(stale_value, error_value, circular_reference),
    *(moved_point, broken_constraint, deleted_constraint_cells, idle_variable),
    *(integers_ignored, simplex_on_a_curve, held_at_zero),
    *(unsolved_fit, total_misses_rows, wrong_count),
    *(odd_formula, typed_over, short_range, missing_dollars, number_as_text, negated_power),
]


@cache
def solved(source):
    with tempfile.TemporaryDirectory() as folder:
        return sheetsolve.solve(source, output=Path(folder, "a.xlsx")).output.read_bytes()


def generated_fit(rng):
    """A line or a decay, at a random place, with Solver's model kept in half of them."""
    book = openpyxl.Workbook()
    sheet, top, left = book.active, rng.randint(1, 6), rng.randint(1, 4)
    sheet.title = "Fit"
    x, y, f, e, _, label, own = (get_column_letter(left + i) for i in range(7))
    first, last, curved = top + 1, top + rng.randint(12, 60), rng.random() < 0.3
    a, b = f"${own}${top + 1}", f"${own}${top + 2}"
    for column, heading in zip((x, y, f, e), ("Dose", "Response", "Estimate", "Squared error")):
        sheet[f"{column}{top}"] = heading
    for r in range(first, last + 1):
        dose = round(rng.uniform(0, 10), 2)
        response = 20 * np.exp(-0.2 * dose) if curved else 20 - 1.5 * dose
        sheet[f"{x}{r}"], sheet[f"{y}{r}"] = dose, round(response + rng.gauss(0, 0.5), 2)
        sheet[f"{f}{r}"] = f"={a}*EXP({b}*{x}{r})" if curved else f"={a}+{b}*{x}{r}"
        sheet[f"{e}{r}"] = f"=({y}{r}-{f}{r})^2"
    ys, fs, es = (f"{column}{first}:{column}{last}" for column in (y, f, e))
    total = rng.choice([f"=SUM({es})", f"=SUMXMY2({ys},{fs})"])
    cells = {1: ("a", 10), 2: ("b", -0.1), 4: ("SSE", total)}
    cells[5] = "RMSE", f"=SQRT({own}{top + 4}/COUNT({ys}))"
    cells[7] = "Mean response", f"=AVERAGE({ys})"
    for offset, pair in cells.items():
        sheet[f"{label}{top + offset}"], sheet[f"{own}{top + offset}"] = pair
    book = openpyxl.load_workbook(io.BytesIO(solved(as_bytes(book))))
    if rng.random() < 0.5:
        book["Fit"].defined_names.clear()
    book.active = 0
    return as_bytes(book)


def clean_workbooks(folders, rng, fits=12):
    """By name, as they are after openpyxl has saved them."""
    sources = {path.name: solved(path) for path in EXAMPLES}
    sources |= {f"generated fit {n}": generated_fit(rng) for n in range(fits)}
    for path in sorted(path for folder in folders for path in folder.glob("*.xlsx")):
        if path.stat().st_size <= LARGEST_FILE:
            sources[path.name] = path.read_bytes()
    clean = {}
    for title, source in sources.items():
        data = recalculated(openpyxl.load_workbook(io.BytesIO(source)))
        result = verify(data, time_limit=SECONDS)
        if result.formulas and not result.findings and not result.unchecked:
            clean[title] = data
    return clean


def trials(planter, clean, count, rng):
    """For each fault planted, None if it was found, and else where it was missed."""
    titles, outcomes = list(clean), []
    for _ in range(count):
        rng.shuffle(titles)
        able = []
        for title in titles:
            copy = Copy(clean[title], rng)
            if len(outcomes) < count and (plant := planter(copy)):
                able.append(title)
                result = verify(plant.data or recalculated(copy.book), time_limit=SECONDS)
                cells = list(map(name, plant.cells))
                found = any(f.rule in plant.rules and f.cell in cells for f in result.findings)
                outcomes.append(None if found else f"{title} {cells[0]} {plant.cells[0].value}")
            if len(outcomes) == count:
                return outcomes
        titles = able
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--each", type=int, default=30, help="faults of each kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="openpyxl")
    rng, everything = random.Random(options.seed), []
    clean = clean_workbooks(options.folders, rng)
    print(f"{len(clean)} clean workbooks")
    for planter in PLANTERS:
        outcomes = trials(planter, clean, options.each, rng)
        print(f"{planter.__name__:<26}{outcomes.count(None):>4} of {len(outcomes)}", flush=True)
        for miss in filter(None, outcomes):
            print(f"    missed: {miss}")
        everything += outcomes
    share = everything.count(None) / len(everything)
    print(f"found {everything.count(None)} of {len(everything)} ({share:.1%})")
    return int(share < 0.95)


if __name__ == "__main__":
    sys.exit(main())
