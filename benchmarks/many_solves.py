"""What many solves cost beside one, as ratios of whole commands timed in the same run.

    python benchmarks/many_solves.py [seek] [sweep] [values] [rows] [folder]

Each answer is checked before its time counts. Exits with 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from openpyxl import Workbook

import sheetsolve

REPEATS = 5


def command(*words):
    return [sys.executable, "-m", "sheetsolve", *map(str, words)]


def seconds(*words):
    began = time.perf_counter()
    done = subprocess.run(command(*words), capture_output=True, check=False)
    assert done.returncode < 2, done.stderr
    return time.perf_counter() - began


def printed(*words):
    return json.loads(subprocess.run(command(*words, "--json"), capture_output=True).stdout)


def compare(title, many, one, most=None):
    """The best of several runs of each, taken in turn."""
    slow, quick = np.min([(seconds(*many), seconds(*one)) for _ in range(REPEATS)], axis=0)
    target = f" (target: at most {most})" if most else ""
    print(f"{title}: {slow:.2f} s against {quick:.2f} s, ratio {slow / quick:.1f}{target}")
    return not most or slow / quick <= most


def save(path, rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    sheetsolve.recalc(path, in_place=True)  # openpyxl stores no values beside the formulas
    return path


def seek(folder, rng):
    book = save(folder / "branching.xlsx", [[1, 5, 62, "=A1^(B1+1)-C1*(A1-1)-A1"]])
    found = printed("seek", book, "--cell", "D1", "--to", 0, "--by", "A1", "--between", 1.5, 10)
    print(f"b^6 - 62(b-1) - b = 0 between 1.5 and 10: b = {found['points'][0]['value']!r}")
    met = found["points"][0]["value"] == 2
    depths, roots = rng.integers(2, 12, 10_000).tolist(), rng.uniform(1.6, 9, 10_000).tolist()
    for title, missing in (("", 0), (", 1% of them with no root", 100)):
        rows = [
            [
                d,
                (b ** (d + 1) - b) / (b - 1) if r > missing else 1,
                1,
                f"=C{r}^(A{r}+1)-B{r}*(C{r}-1)-C{r}",
            ]
            for r, (d, b) in enumerate(zip(depths, roots), 1)
        ]
        book, out = save(folder / "rows.xlsx", rows), ["-o", folder / "out.xlsx"]
        words = ["seek", book, "--cell", "D1:D10000", "--to", 0, "--by", "C1:C10000"]
        words += ["--between", 1.5, 10, *out]
        values = [point["value"] for point in printed(*words)["points"]]
        assert np.allclose(values, [1] * missing + roots[missing:], rtol=1e-13, atol=0)
        met &= compare(f"seek on 10,000 rows{title} / recalc", words, ["recalc", book, *out], 3)
    return met


def sweep(folder, rng):
    """Shipments from 20 plants to 10 shops."""
    rows = [[*rng.uniform(1, 100, 10).tolist()] for _ in range(20)]
    rows += [[*[0] * 10, f"=SUM(A{r}:J{r})", int(rng.integers(20, 60))] for r in range(21, 41)]
    rows += [[f"=SUM({c}21:{c}40)" for c in "ABCDEFGHIJ"], rng.integers(20, 60, 10).tolist()]
    book = save(folder / "transport.xlsx", [*rows, ["=SUMPRODUCT(A1:J20,A21:J40)"]])
    rules = ["K21:K40<=L21:L40", "A41:J41>=A42:J42", "A21:J40>=0"]
    model = ["--minimize", "A43", "--by", "A21:J40", "-o", folder / "out.xlsx"]
    model += [word for rule in rules for word in ("--subject-to", rule)]
    met = True
    for title, cell in (("a demand", "A42"), ("a cost", "A1")):
        words = ["sweep", book, "--vary", f"{cell}=1:100:1", *model]
        for point in printed(*words)["points"]:
            cold = sheetsolve.solve(
                book,
                set=point["inputs"],
                minimize="A43",
                by="A21:J40",
                subject_to=rules,
                write=False,
            )
            assert (point["objective"], point["watched"]) == (cold.objective, cold.variables)
        title = f"sweep of {title}, 100 points, 200 variables / solve"
        met &= compare(title, words, ["solve", book, *model], 3)
    return met


def values(folder, rng):
    """14 years of cash flow in 100 formulas, with choices, a tax table and a running balance."""
    bands = [[-1e9, 0], [0, 0.1], [500, 0.2], [2000, 0.35]]
    rows = [[0.05, 100, "=NPV(0.08,F7:F20)", "=MIN(G7:G20)"], *bands, [50, *[None] * 5, 1000]]
    for r in range(7, 21):
        trade = [f"=A{r - 1}*(1+$A$1)", f"=A{r}*$B$1/10", f"=200+0.4*B{r}+IF(A{r}>70,80,0)"]
        tax = f"=MAX(0,B{r}-C{r})*VLOOKUP(B{r}-C{r},$A$2:$B$5,2)"
        interest = f"=IF(G{r - 1}<0,G{r - 1}*0.09,G{r - 1}*0.02)"
        rows.append([*trade, tax, interest, f"=B{r}-C{r}-D{r}+E{r}", f"=G{r - 1}+F{r}"])
    book = save(folder / "cash.xlsx", rows)
    vary = {"A1": rng.uniform(-0.1, 0.15, 1000), "B1": rng.uniform(20, 120, 100)}
    began = time.perf_counter()
    points = sheetsolve.sweep(book, vary=vary, watch="C1:D1", solve=False, write=False).points
    together, workbook = time.perf_counter() - began, sheetsolve.Workbook(book)
    began = time.perf_counter()
    for point in points[::100]:
        for cell, value in point.inputs.items():
            workbook[cell] = value
        singly = [workbook[cell] for cell in point.watched]
        assert np.allclose(singly, list(point.watched.values()), rtol=1e-12, atol=0)
    apart = 100 * (time.perf_counter() - began)
    print(
        f"sweep --no-solve of 100,000 points: {together:.2f} s against {apart:.0f} s for one after "
        f"another, from every 100th, ratio {apart / together:.0f} (target: at least 50)"
    )
    return apart / together >= 50


def rows(folder, rng):
    x = np.arange(1.0, 9.0)
    curves = {
        "linear": "I{r}+J{r}*$A$1:$H$1+K{r}*$A$1:$H$1^2",
        "nonlinear": "I{r}+J{r}*EXP(-K{r}*$A$1:$H$1)",
    }
    data = rng.uniform(1, 3, (1000, 1)) + 5 * np.exp(-rng.uniform(0.2, 0.7, (1000, 1)) * x)
    for kind, curve in curves.items():
        table = [
            [*y, 1, 1, 0.5, f"=SUMPRODUCT((A{r}:H{r}-({curve.format(r=r)}))^2)"]
            for r, y in enumerate((data + rng.normal(0, 0.02, data.shape)).tolist(), 2)
        ]
        book = save(folder / "fits.xlsx", [x.tolist(), *table])
        one = ["solve", book, "--minimize", "L2", "--by", "I2:K2", "-o", folder / "out.xlsx"]
        assert printed(*one, "--each-row")["status"] == "done"
        compare(f"1,000 {kind} fits with --each-row / solve of one", [*one, "--each-row"], one)
    return True


def peak_megabytes(*words):
    """Of the command and its workers together."""
    process, peak = psutil.Popen(command(*words), stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
        time.sleep(0.05)
    return peak / 1e6


def folder(home, rng):
    """Copies of the example workbooks, each with one number changed."""
    examples = Path(__file__).parent.parent / "workbooks"
    inputs = {
        "product mix.xlsx": ("F4", 4000),
        "staff schedule.xlsx": ("C11", 14),
        "portfolio.xlsx": ("B9", 0.07),
        "Baby age to weight relation.xlsx": ("B2", 3.5),
    }
    (books := home / "books").mkdir()
    for name, (cell, usual) in inputs.items():
        book = sheetsolve.Workbook(examples / name)
        for n in range(200):
            book[cell] = usual * rng.uniform(0.8, 1.2)
            book.save(books / f"{n // 50} {n} {name}")
    some, out = books / "0 *.xlsx", ["--out-dir", home / "out"]
    assert [f["status"] for f in printed("solve", some, *out)["files"]] == ["optimal"] * 200
    apart = sum(seconds("solve", path, *out) for path in books.glob(some.name))
    together = min(seconds("solve", some, *out) for _ in range(3))
    print(
        f"200 commands / one for the folder, on {os.cpu_count()} cores: {apart:.1f} s against "
        f"{together:.2f} s, ratio {apart / together:.1f} (target: at least 10)"
    )
    few, many = (peak_megabytes("solve", where, *out) for where in (some, books))
    print(
        f"peak memory, 800 files / 200: {many:.0f} MB against {few:.0f} MB, ratio "
        f"{many / few:.2f} (target: at most 1.1)"
    )
    return apart / together >= 10 and many / few <= 1.1


if __name__ == "__main__":
    cases = {case.__name__: case for case in (seek, sweep, values, rows, folder)}
    with tempfile.TemporaryDirectory() as scratch:
        met = [
            cases[name](Path(scratch), np.random.default_rng(0)) for name in sys.argv[1:] or cases
        ]
    sys.exit(not all(met))
