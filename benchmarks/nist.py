"""NIST's certified regression problems, each laid out as a workbook and solved on default settings.

    python benchmarks/nist.py FOLDER [--only REGEX]

FOLDER has linear/*.dat and nonlinear/*.dat. A nonlinear problem is run from both of its starts. A
run passes with 6 correct digits in every coefficient and 4 in every standard error.
"""

import ast
import io
import math
import re
from collections import namedtuple

import accuracy
import xlsxwriter
from stored_book import StoredBook
from workloads import MIN, save_model
from xlsxwriter.utility import xl_rowcol_to_cell

import sheetsolve

OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
# Each row is (y, x...). The values and their standard errors are the certified ones.
Run = namedtuple("Run", "model rows start values errors")


def excel(node, cells):
    match node:
        case ast.BinOp():
            left, right = excel(node.left, cells), excel(node.right, cells)
            return f"({left}{OPERATORS[type(node.op)]}{right})"
        case ast.UnaryOp():
            return f"(-({excel(node.operand, cells)}))"
        case ast.Call():
            return f"{node.func.id.replace('arc', 'a').upper()}({excel(node.args[0], cells)})"
        case ast.Name():
            return cells[node.id]
    return repr(node.value)


def linear(head, rows):
    table = re.findall(r"^ +B(\d+) +(\S+) +(\S+) *$", head, re.M)
    numbers, values, errors = zip(*table)
    term = "x{}" if len(rows[0]) > 2 else "x**{}"  # several predictors, or a polynomial
    terms = ["1" if number == "0" else term.format(number) for number in numbers]
    model = "+".join(f"b{k}*{term}" for k, term in enumerate(terms, 1))
    return Run(model, rows, [1] * len(table), list(map(float, values)), list(map(float, errors)))


def nonlinear(head, rows):
    table = re.findall(r"b\d+ = +(\S+) +(\S+) +(\S+) +(\S+)", head)
    *starts, values, errors = (list(map(float, column)) for column in zip(*table))
    logged, model = re.search(r"^ +(log\[)?y\]? += (.*?)\+ +e\s*$", head, re.M | re.S).groups()
    if logged:
        rows = [[math.log(y), *x] for y, *x in rows]
    model = " ".join(model.replace("[", "(").replace("]", ")").split())
    return [Run(model, rows, start, values, errors) for start in starts]


def runs(folder):
    for path in sorted(folder.glob("*/*.dat")):
        lines = path.read_text().splitlines()
        head = "\n".join(lines[:60])  # the data start on line 61 of every file
        rows = [list(map(float, line.split())) for line in lines[60:] if line.strip()]
        if path.parent.name == "linear":
            yield path.stem, linear(head, rows)
        else:
            for start, run in enumerate(nonlinear(head, rows), 1):
                yield f"{path.stem}/{start}", run


def workbook(run):
    tree, stream = ast.parse(run.model, mode="eval").body, io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet("Model")
        sheet.write_row("A1", ["y", *(f"x{i}" for i in range(1, len(run.rows[0])))])
        cells = {"pi": "PI()"}
        for i, value in enumerate(run.start, 1):
            sheet.write_row(f"K{i + 1}", [f"b{i}", value])
            cells[f"b{i}"] = f"$L${i + 1}"
        for r, row in enumerate(run.rows, 2):
            sheet.write_row(r - 1, 0, row)
            cells["x"] = f"B{r}"
            cells |= {f"x{i}": xl_rowcol_to_cell(r - 1, i) for i in range(1, len(row))}
            sheet.write_formula(f"H{r}", "=" + excel(tree, cells))
            sheet.write_formula(f"I{r}", f"=(A{r}-H{r})^2")
        sheet.write_formula("L14", f"=SUM(I2:I{len(run.rows) + 1})")
        save_model(book, "$L$14", MIN, f"$L$2:$L${len(run.start) + 1}")
    return stream.getvalue()


def digits(found, certified):
    if not all(isinstance(number, float) and math.isfinite(number) for number in found):
        return 0
    return -math.log10(max(1e-15, *(abs(f - c) / (abs(c) or 1) for f, c in zip(found, certified))))


def fault(name, run):
    result = sheetsolve.solve(workbook(run), output=(written := io.BytesIO()))
    if not result.ok or not result.fit:
        return f"{result.status}, with no fit"
    stored, rows = StoredBook(written), range(2, len(run.start) + 2)
    if (right := digits([stored.value("Model", r, 12) for r in rows], run.values)) < 6:
        return f"{result.status} with {right:.1f} digits"
    errors = result.fit.standard_errors or {}
    right = digits([errors.get(f"Model!L{r}") for r in rows], run.errors)
    # Lanczos1 fits to rounding error, so its standard errors are noise in double precision.
    if right < 4 and "Lanczos1" not in name:
        return f"standard errors with {right:.1f} digits"
    return None


if __name__ == "__main__":
    accuracy.main(__doc__, runs, fault, "runs reach NIST's certified values")
