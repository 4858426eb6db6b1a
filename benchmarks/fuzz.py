"""Coverage-guided fuzzing of what reads outside input. Needs `pip install atheris`.

    python benchmarks/fuzz.py formula|constraint|sheet -max_total_time=600

Only SheetsolveError may escape. Other options are libFuzzer's.
"""

import io
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

with atheris.instrument_imports(include=["sheetsolve"]):
    from sheets import as_bytes, author, packed, parts_of

    from sheetsolve.cells.book import CopiedFormulas
    from sheetsolve.errors import SheetsolveError
    from sheetsolve.files.document import Document
    from sheetsolve.formula.copies import group
    from sheetsolve.formula.parser import parse
    from sheetsolve.formula.tokens import FormulaError
    from sheetsolve.functions.table import everything
    from sheetsolve.model.choice import parse_constraints
    from sheetsolve.xlsx import scan

    FUNCTIONS = everything()

SHEET = "xl/worksheets/sheet1.xml"
CELLS = {"A1": [[1, "a", True], [2.5, None, "=1/0"], [-3, "4", "=A1+A2"]], "E1:E2": "{=A1:A2*2}"}
BOOK = as_bytes(author({**CELLS, "G2": "=12345", "Two!A1": 7}, {"rate": "Sheet1!$A$1:$A$3"}))
PARTS = parts_of(BOOK)
WORDS = [
    *(
        "A1",
        "$B$2:C3",
        "A:A",
        "1:2",
        "Two!",
        "'Sheet1:Two'!",
        "rate",
        "T[#All]",
        "#REF!",
        "{1,2;3,4}",
    ),
    *("LET(x,", "LAMBDA(x,", "1E+300", "-1", ",,", "<=", ">=", " integer", "TRUE"),
    *(
        ' t=\\"shared\\" si=\\"0\\"',
        ' t=\\"dataTable\\"',
        ' cm=\\"1\\"',
        ' t=\\"d\\"',
        ' r1=\\"A1\\"',
    ),
    *("<is><t>", "<c>", "<v/>", "<f/>", "<row>", "&#10;", "_x0041_"),
    *(f"{name}(" for name in FUNCTIONS if name.isupper()),
]


def formula(data):
    """As the cells of one column, each with its own digits, so that they are grouped too."""
    text = data.decode(errors="replace")
    rows = np.arange(1, 41)
    texts = [text.replace("1", str(row)).replace("2", str(row % 3)) for row in rows]
    for template, cells in group(
        CopiedFormulas(texts, rows, rows * 0 + 5, rows, rows * 0 + 5, rows - 1)
    ):
        template.spelled(int(rows[cells[0]]), 5)
        with suppress(FormulaError):
            parse(template.tokens, whole_cell=True)


def constraint(data):
    calculator = Document(BOOK).calculator
    parse_constraints(calculator, data.decode(errors="replace"), 0)
    calculator.calculate()


def sheet(data):
    head, _, rest = PARTS[SHEET].partition(b"<sheetData>")
    xml = head + b"<sheetData>" + data + rest[rest.index(b"</sheetData>") :]
    # Otherwise lxml would refuse nearly every input before our own scan saw it.
    scan._PIECE = 50 if len(data) % 2 else 1_000_000
    document = Document(packed({**PARTS, SHEET: xml}))
    document.set({"B2": "x", "K9": 1})
    document.patch().save(io.BytesIO())


SEEDS = {
    formula: [b"SUM(A1:A3)*2", b'IF(A1>0,VLOOKUP(1,A:C,2,0),"x")', b"INDEX(rate,2)&LEFT(B1,1)"],
    constraint: [b"A1:A3<=rate", b"0<=A1<=2*A2", b"A1:A2 binary"],
    sheet: [PARTS[SHEET].partition(b"<sheetData>")[2].partition(b"</sheetData>")[0]],
}


def main(name, *options):
    target = next(one for one in SEEDS if one.__name__ == name)

    def attempt(data):
        with suppress(SheetsolveError):
            target(data)

    with tempfile.TemporaryDirectory() as folder:
        corpus, words = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for i, seed in enumerate(SEEDS[target]):
            (corpus / str(i)).write_bytes(seed)
        words.write_text("".join(f'"{word}"\n' for word in WORDS))
        limits = ["-timeout=20", "-rss_limit_mb=4096", f"-dict={words}"]
        atheris.Setup([sys.argv[0], *limits, *options, str(corpus)], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
