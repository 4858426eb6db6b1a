"""Each rule of `verify`, on a fault that it must find and a likeness that it must leave."""

import io
import random
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from models import saved_model
from sheets import as_bytes, author

from sheetsolve import SheetsolveError
from sheetsolve.api.verify import verify

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "benchmarks"))
import plant_faults  # noqa: E402

SALES = {
    "A1": [["Units", "Price", "Sales"]],
    "A2": [[3, 10], [5, 12], [2, 9], [8, 11], [6, 14], [4, 13], [7, 8], [9, 15]],
    "C2:C9": "=A{r}*B{r}",
    "B11": [["Total", "=SUM(C2:C9)"]],
}
XS, YS = np.arange(1.0, 11), np.array([9.1, 8.2, 6.8, 6.1, 5.2, 3.7, 3.1, 2.2, 0.8, 0.1])
SLOPE, INTERCEPT = np.polyfit(XS, YS, 1).tolist()
LINE = {
    "A1": [["x", "y", "Estimate", "Squared error"]],
    "A2": XS,
    "B2": YS,
    "C2:C11": "=$G$2+$G$3*A{r}",
    "D2:D11": "=(B{r}-C{r})^2",
    "F2": [["a", INTERCEPT], ["b", SLOPE], [], ["SSE", "=SUM(D2:D11)"], ["RMSE", "=SQRT(G5/10)"]],
}
# The optimum is 36, at 2 and 6.
PLAN = {
    "A1": [["Doors", 2], ["Windows", 6], ["Profit", "=3*B1+5*B2"], ["Hours", "=3*B1+2*B2", 18]],
}
LIMITS = [("$B$4", "<=", "$C$4"), ("$B$1", "<=", 4), ("$B$2", "<=", 6)]


def saved(cells, names=None):
    """With values beside the formulas, as Excel saves a workbook."""
    return plant_faults.recalculated(cells if hasattr(cells, "save") else author(cells, names))


def found(cells, names=None, **options):
    result = verify(cells if isinstance(cells, bytes) else saved(cells, names), **options)
    return [(f.rule, f.cell and f.cell.removeprefix("Sheet1!")) for f in result.findings]


def only(cells, names=None, **options):
    (finding,) = verify(saved(cells, names), **options).findings
    return finding


def plan(constraints=LIMITS, variables="$B$1:$B$2", **settings):
    return saved_model("$B$3", "max", variables, constraints, **settings)


def edited(data, old, new):
    """The first sheet's XML with one replacement, and nothing recalculated."""
    source, result = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    with zipfile.ZipFile(result, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("sheet1.xml"):
                assert old in content
                content = content.replace(old, new)
            target.writestr(name, content)
    return result.getvalue()


def test_sound_workbooks_are_clean_and_say_what_passed():
    for cells, names, rule in (
        (SALES, None, "odd-formula"),
        (LINE, None, "unsolved-fit"),
        (PLAN, plan(), "not-optimal"),
    ):
        result = verify(saved(cells, names))
        assert (result.status, result.findings, result.unchecked) == ("clean", (), ())
        assert {rule, "stale-value"} <= set(result.passed)
    assert "not-optimal" not in verify(saved(SALES)).passed


def test_a_stale_value_is_reported_where_it_starts():
    (finding,) = verify(edited(saved(SALES), b"<v>5</v>", b"<v>50</v>")).findings
    assert (finding.rule, finding.cell, finding.label) == ("stale-value", "Sheet1!C3", "Sales")
    assert "shows 60, but =A3*B3 gives 600" in finding.message
    assert "spreads to C11" in finding.message


@pytest.mark.parametrize("zeros", [False, True])
def test_a_script_s_file_gives_one_note(zeros):
    data = as_bytes(author(LINE))
    if zeros:
        empty = (
            b"<v></v>"
            if b"<v></v>" in zipfile.ZipFile(io.BytesIO(data)).read("xl/worksheets/sheet1.xml")
            else b"<v />"
        )
        data = edited(data, empty, b"<v>0</v>")
    result = verify(data)
    assert [(f.rule, f.severity, f.count) for f in result.findings] == [
        ("no-saved-values", "note", 22)
    ]
    assert result.ok
    assert "stale-value" not in result.passed


def test_errors_are_traced_to_their_source():
    finding = only(SALES | {"C2:C9": "=A{r}/D{r}"})
    assert (finding.rule, finding.cell, finding.count) == ("error-value", "Sheet1!C2", 8)
    assert found(SALES | {"A4": "#N/A"}) == [("error-value", "A4")]
    assert only({"A1": "=NA()"}).severity == "note"


def test_a_circle_is_given_with_its_path():
    cells = {"A1": "=C1+1", "B1": "=A1/4", "C1": "=B1/2"}
    finding = only(cells)
    assert (finding.rule, finding.severity) == ("circular-reference", "error")
    assert "Sheet1!A1 → Sheet1!C1 → Sheet1!B1 → Sheet1!A1" in finding.message
    book = author(cells)
    book.calculation.iterate = True
    assert (only(book).rule, only(book).severity) == ("circular-reference", "note")


@pytest.mark.parametrize("formula", ["=RAND()", "=TODAY()", "=[1]Other!A1"])
def test_what_cannot_be_checked_is_never_passed(formula):
    result = verify(saved(SALES | {"E1": formula, "E2": "=E1*2"}))
    assert [entry.cell for entry in result.unchecked] == ["Sheet1!E1"]
    assert "stale-value" not in result.passed
    assert not result.findings


def test_a_better_point_is_given_with_its_gain():
    finding = only(PLAN | {"B1": 4, "B2": 3}, plan())
    assert (finding.rule, finding.cell, finding.label) == ("not-optimal", "Sheet1!B3", "Profit")
    assert "27, against 36 at the proven optimum: a gain of 9" in finding.message
    assert [row["better"] for row in finding.details] == pytest.approx([2, 6])


@pytest.mark.parametrize(
    ("changes", "names", "expected"),
    [
        ({"B1": 3}, plan(), [("infeasible-point", "B4")]),
        ({"B1": -1}, plan(), [("infeasible-point", "B1")]),
        ({"B1": 1.5}, plan([*LIMITS, ("$B$1", "int", "x")]), [("infeasible-point", "B1")]),
        ({}, plan([*LIMITS, ("$B$3", ">=", 40)]), [("infeasible-model", "B3")]),
        ({}, plan(LIMITS[1:2]), [("unbounded-model", "B3")]),
        ({}, plan([("Sheet1!#REF!", "<=", 1)]), [("broken-model", "B3")]),
        ({}, plan(variables="$B$1:$B$2,Sheet1!$E$1"), [("idle-variable", "E1")]),
        ({"B3": "=3*B1+5*B2+B2^2"}, plan(eng=2), [("simplex-nonlinear", "B3")]),
        ({"B3": "=3*B1+5*B2+B2^2"}, plan(eng=1), []),
        ({"B3": 36}, plan(), [("broken-model", "B3")]),
        (
            {"B1": 7 / 3, "C4": 19},
            plan([*LIMITS, ("$B$1:$B$2", "int", "x")], rlx=1),
            [("integers-ignored", "B1")],
        ),
    ],
)
def test_saved_models(changes, names, expected):
    assert found(PLAN | changes, names) == expected


def test_a_model_that_runs_out_of_time_is_unchecked():
    cells = {"A1": [1, 2], "B3": "=MOD(A1*7.3,1)*0+ROUND(A2,0)*0"}
    result = verify(saved(cells, plan([], "$A$1:$A$2")), time_limit=1e-9)
    assert [entry.rule for entry in result.unchecked] == ["not-optimal"]
    assert "not-optimal" not in result.passed


def test_the_non_negative_option_holds_a_slope_at_zero():
    names = saved_model("$G$5", "min", "$G$2:$G$3")
    finding = only(LINE | {"G2": YS.mean(), "G3": 0}, names)
    assert (finding.rule, finding.cell) == ("held-at-zero", "Sheet1!G3")
    assert [row["better"] for row in finding.details] == pytest.approx([INTERCEPT, SLOPE])


def test_the_baby_weights_are_unsolved():
    (finding,) = verify(ROOT / "workbooks" / "Baby age to weight relation.xlsx").findings
    assert (finding.rule, finding.cell) == ("unsolved-fit", "Sheet1!G7")
    assert "SSE is 61.788, against 0.9057" in finding.message


def test_a_bad_fit_to_tiny_numbers_is_still_unsolved():
    cells = LINE | {"B2": YS * 1e-6, "G2": INTERCEPT * 1e-6, "G3": SLOPE * 1e-6}
    assert found(cells) == []
    assert found(cells | {"G3": 0}) == [("unsolved-fit", "G5")]


@pytest.mark.parametrize(
    "changes",
    [{"G5": "=SUM(D2:D10)"}, {"G5": "=SUM(D3:D11)"}, {"A12": [[11, -1], [12, -2]]}],
)
def test_a_total_that_misses_rows(changes):
    assert found(LINE | changes | {"G6": "-"}, ignore="unsolved-fit") == [("fit-misses-rows", "G5")]


def test_rows_held_out_are_not_missed():
    cells = LINE | {"G5": "=SUM(D2:D8)", "G6": "-", "G8": "=SUM(D9:D11)"}
    assert found(cells, ignore="unsolved-fit") == []


@pytest.mark.parametrize(
    ("formula", "wrong"),
    [
        ("=SQRT(G5/11)", True),
        ("=(G5/9)^0.5", True),
        ("=SQRT(G5)/10", True),
        ("=SQRT(G5/COUNTA(B1:B11))", True),
        ("=SQRT(G5/8)", False),
        ("=SQRT(AVERAGE(D2:D11))", False),
    ],
)
def test_the_count_in_an_rmse(formula, wrong):
    assert found(LINE | {"G6": formula}) == [("rmse-count", "G6")] * wrong


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"C5": "=A5+B5"}, ("odd-formula", "C5", 1)),
        ({"C9": "=A9*B8"}, ("odd-formula", "C9", 1)),
        ({"C4:C5": "=A{r}*B{p}"}, ("odd-formula", "C4", 2)),
        ({"C5": 88}, ("overwritten-formula", "C5", 1)),
        ({"C2": 31}, ("overwritten-formula", "C2", 1)),
        ({"C11": "=SUM(C2:C8)"}, ("short-range", "C11", 1)),
        ({"A11": "=SUM(A2:A8)", "C11": "=AVERAGE(C2:C8)"}, ("short-range", "A11", 2)),
        ({"A11": "=AVERAGE(A3:A9)"}, ("short-range", "A11", 1)),
        ({"F1": 0.2, "D2:D9": "=C{r}*F{p}"}, ("slid-reference", "D3", 7)),
        ({"D2": [f"=C{r}/SUM(C{r}:C{r + 7})" for r in range(2, 10)]}, ("slid-reference", "D3", 7)),
        ({"A11": "=SUM(A2:A9)", "A4": "2", "A7": " 4"}, ("number-as-text", "A4", 2)),
        ({"D2:D9": "=EXP(-(A{r}-5)^2/2)"}, ("negated-power", "D2", 8)),
    ],
)
def test_a_fault_of_structure_is_one_finding(changes, expected):
    finding = only(SALES | changes)
    assert (finding.rule, finding.cell.removeprefix("Sheet1!"), finding.count) == expected


@pytest.mark.parametrize(
    "changes",
    [
        {"C5": "=B5*A5"},
        {"C5": "=$A$5*B5"},
        {"C10": "=SUM(C2:C9)", "C11": "-"},
        {"D2": 100, "D3:D9": "=D{p}+C{r}"},
        {"D2": "=C2", "D3:D9": "=D{p}+C{r}"},
        {"D2:D9": "=SUM(C$2:C{r})"},
        {"D3:D9": "=AVERAGE(C{p}:C{r})"},
        {"C11": "=SUM(C2:C7)", "C12": "=SUM(C8:C9)"},
        {"D1": ["Bonus", 5], "E2:E9": "=C{r}+D{r}"},
        {"E1": ["=-(A2^2)", "=(-A2)^2", "=1-A2^2", "=-A2^3", "=-1^A2"]},
    ],
)
def test_ordinary_layouts_are_left_alone(changes):
    assert found(SALES | changes) == []


@pytest.mark.parametrize(
    ("assertion", "cell"),
    [
        ("C11=523", None),
        ("0<A2:A9<=B2:B9", None),
        ('b11="total"', None),
        ("ISNUMBER(C11)", None),
        ("SUM(A2:A9)/10 == 4.4", None),
        ("C11<523", "C11"),
        ("3<=A2:A9", "A4"),
        ("MAX(C2:C9)>200", "C2"),
        ("Z1<1", "Z1"),
        ("B11>0", "B11"),
    ],
)
def test_assertions(assertion, cell):
    assert found(SALES, expect=assertion) == [("expectation", cell)] * bool(cell)


def test_what_if_inputs_reach_the_assertions_and_nothing_else():
    assert found(SALES, set={"A2": 4}, expect="C11=533") == []
    assert found(SALES, set={"A2": "x"}) == [("error-value", "C2")]
    assert found(PLAN, plan(), set={"B1": 0}, expect="B3=30") == []


def test_solving_leaves_the_saved_point_for_the_assertions():
    assert found(PLAN | {"B1": 0}, plan(), expect="B3=30") == [("not-optimal", "B3")]


def test_two_versions():
    new = SALES | {"A2:A2": 4, "D2:D9": "=C{r}*2", "Notes!A1": "new"}
    assert found(SALES, against=saved(SALES)) == []
    findings = verify(saved(new), against=saved(SALES)).findings
    rows = [(f.rule, row["was"], row["now"]) for f in findings for row in f.details]
    assert rows == [
        ("changed-formula", "absent", "a sheet"),
        ("changed-formula", None, "=C2*2"),
        ("changed-input", 3, 4),
        ("changed-result", 30, 40),
        ("changed-result", 523, 533),
    ]


def test_versions_compare_texts_not_their_positions():
    old, new = {"A1": ["one", "two"]}, {"A1": ["uno", "two"], "B1": "one"}
    finding = only(new, against=saved(old))
    assert [(row["was"], row["now"]) for row in finding.details] == [("one", "uno"), (None, "one")]


def test_a_second_opinion_shows_all_three_values():
    assert "second-opinion" in verify(saved(SALES), second_opinion=True).passed
    data = edited(saved(SALES), b"<v>523", b"<v>500")
    (finding,) = verify(data, second_opinion=True, ignore="stale-value").findings
    assert finding.details == (
        {"cell": "Sheet1!C11", "in_the_file": 500, "sheetsolve": 523, "formulas": 523},
    )


def test_a_second_opinion_that_is_wrong_is_a_note():
    finding = only({"A1": 1, "A2": "=0.1+0.2=0.3"}, second_opinion=True)
    assert (finding.severity, finding.details[0]["formulas"]) == ("note", "FALSE")
    assert finding.details[0]["in_the_file"] == finding.details[0]["sheetsolve"] == "TRUE"


def test_a_second_opinion_that_cannot_be_had_is_unchecked():
    result = verify(saved({"A1": 1, "B1": "=[1]Other!A1"}), second_opinion=True)
    assert "second-opinion" in [entry.rule for entry in result.unchecked]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ignore": "odd-formulas"}, "nearest is odd-formula"),
        ({"expect": "C11<"}, "cannot read"),
        ({"expect": "A2:A9<B2:B4"}, "different numbers of cells"),
        ({"fail_on": "fatal"}, "Choose from"),
        ({"html": "book.xlsx"}, "ending in .html"),
        ({"against": "absent.xlsx"}, "absent.xlsx: there is no such file"),
    ],
)
def test_bad_requests(options, words):
    with pytest.raises(SheetsolveError, match=words):
        verify(saved(SALES), **options)


@pytest.fixture(scope="module")
def clean():
    return plant_faults.clean_workbooks([], random.Random(0), fits=6)


@pytest.mark.parametrize("path", plant_faults.EXAMPLES, ids=lambda p: p.stem)
def test_each_example_is_clean_once_solved(path):
    assert not verify(path, time_limit=1).ok
    result = verify(plant_faults.solved(path), time_limit=1)
    assert (result.status, result.findings) == ("clean", ())


@pytest.mark.parametrize("planter", plant_faults.PLANTERS, ids=lambda planter: planter.__name__)
def test_planted_faults_are_found(planter, clean):
    assert plant_faults.trials(planter, clean, 2, random.Random(1)) == [None, None]
