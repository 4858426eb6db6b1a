"""Every claim is true: against enumeration, and however a model is restated."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from disguises import DISGUISES, KINDS, Model
from models import saved_model, solved, values
from sheets import as_bytes, author, dynamic

import sheetsolve
from sheetsolve.solvers import highs, search

# These are programmes however they are restated, so a proof is owed.
EXACT = ["linear", "mixed", "whole", "kinked", "quadratic", "whole quadratic", "fit"]
# With a fraction or a binary added, the other kinds get a long search that claims nothing.
RESTATED = {
    "smooth": ["constant", "variable", "row", "objective", "slack", "no limit"],
    "stepped": ["constant", "row", "objective", "absolute", "no limit"],
}


def assert_right(model, disguises, **options):
    result, objective = model.solve(disguises, **options)
    if np.isinf(model.best):
        assert result.status == "infeasible", model.stated
        return
    claim = "local_optimum" if model.kind == "smooth" else "optimal"
    assert result.status == claim, model.stated
    assert objective == pytest.approx(model.best, abs=1e-5), model.stated


@pytest.mark.parametrize("kind", KINDS)
def test_a_claim_matches_enumeration_under_each_restatement(kind):
    for seed, disguise in enumerate(["none", *RESTATED.get(kind, DISGUISES)]):
        assert_right(Model(kind, np.random.default_rng(seed)), [disguise])


@pytest.mark.parametrize("kind", EXACT)
def test_a_claim_matches_enumeration_under_several_restatements_at_once(kind):
    for seed in range(100, 108):
        random = np.random.default_rng(seed)
        assert_right(Model(kind, random), random.choice(DISGUISES, 3, replace=False).tolist())


@pytest.mark.parametrize(
    ("kind", "method"),
    [("linear", "grg"), ("quadratic", "grg"), ("whole", "grg"), ("whole", "evolutionary")],
)
def test_a_forced_method_claims_nothing_false(kind, method):
    for seed, disguise in enumerate(["constant", "variable", "row"]):
        model = Model(kind, np.random.default_rng(seed))
        result, objective = model.solve([disguise], method=method)
        assert (result.objective is None) == np.isinf(model.best), model.stated
        if result.status in ("optimal", "local_optimum"):
            assert objective == pytest.approx(model.best, abs=1e-5), model.stated


def test_only_one_module_grants_a_claim():
    """Others may compare with a claim, or look it up, but never return or assign one."""
    grant = re.compile(r"(return|[^=!]=|Verdict\(|else|yield) *Claim\.[A-Z]")
    status = re.compile(r"(return|[^=!]=|else|Wording\()\s*Status\.(OPTIMAL|LOCAL_OPT|INFEAS|UNB)")
    sources = {p.name: p.read_text("utf-8") for p in Path(sheetsolve.__file__).parent.rglob("*.py")}
    assert [name for name, text in sources.items() if grant.search(text)] == ["claims.py"]
    assert [name for name, text in sources.items() if status.search(text)] == ["pipeline.py"]


# Buy 10 from the cheapest of three, at most 6 from each. The shortfall in A4 is never worth it.
PURCHASE = {"A1:A4": 0, "B1": [3, 2, 4, 1e8], "C1": "=SUMPRODUCT(A1:A4,B1:B4)", "C2": "=SUM(A1:A4)"}
NEEDS = [("$C$2", ">=", 10), ("$A$1:$A$3", "<=", 6)]


def purchase(*more):
    return saved_model("$C$1", "min", "$A$1:$A$4", [*NEEDS, *more])


@pytest.mark.parametrize("word", [highs.Word.INFEASIBLE, highs.Word.UNBOUNDED])
def test_a_back_end_that_wrongly_gives_up_is_not_believed(monkeypatch, word):
    run = highs.Highs.run
    monkeypatch.setattr(highs.Highs, "run", lambda *given: run(*given) and word)
    result = solved(PURCHASE, purchase())
    assert result.status not in ("infeasible", "unbounded")
    assert result.objective == pytest.approx(24)


@pytest.mark.parametrize("more", [[], [("$A$1:$A$4", "int", "integer")]])
def test_a_back_end_that_solves_another_programme_is_not_believed(monkeypatch, more):
    load = highs.Highs.__init__

    def mistaken(self, programme, *given):
        cost = np.append(programme.cost[0] / 2, programme.cost[1:])
        load(self, replace(programme, cost=cost), *given)

    monkeypatch.setattr(highs.Highs, "__init__", mistaken)
    result = solved(PURCHASE | {"B4": 9}, purchase(*more))
    assert result.status == "feasible" or result.objective == pytest.approx(24)


def test_every_command_sees_past_a_penalty():
    book = as_bytes(author(PURCHASE, purchase()))
    result = sheetsolve.solve(book, write=False)
    assert (result.status, values(result)) == ("optimal", [4, 6, 0, 0])
    points = sheetsolve.sweep(book, vary={"B4": [1, 1e8, 1e13]}, write=False).points
    assert [(p.status, p.objective) for p in points] == [("optimal", n) for n in (10, 24, 24)]
    wasteful = sheetsolve.Workbook(as_bytes(author(PURCHASE | {"A1": [6, 4]}, purchase())))
    assert [f.rule for f in sheetsolve.verify(wasteful.to_bytes()).findings] == ["not-optimal"]
    cells = {"A1:C2": 0, "D1": [1e8, 1e13], "E1:E2": "=3*A{r}+2*B{r}+D{r}*C{r}"}
    rules = ["A1+B1+C1>=10", "0<=A1:C1<=6"]
    rows = sheetsolve.solve_each_row(
        as_bytes(author(cells)), minimize="E1", by="A1:C1", subject_to=rules, write=False, seed=-1
    ).rows
    assert [(row.status, row.objective) for row in rows] == [("optimal", 24)] * 2


@pytest.mark.parametrize("constant", [0, 1e9, -1e12])
def test_a_constant_changes_no_local_optimum(constant):
    cells = {"A1": [1, 1], "B1": f"={constant}+3*LN(A1)+LN(A2)"}
    result = solved(cells, maximize="B1", by="A1:A2", subject_to=["A1+A2<=8"])
    assert result.status == "local_optimum"
    assert values(result) == pytest.approx([6, 2], rel=1e-6)


@pytest.mark.parametrize("formula", ["=1E9+LN(A1)+LN(A1+1)", "=1E9+A1^0.1+SQRT(A1)", "=5-1/A1"])
def test_a_slope_that_only_fades_is_no_optimum(formula):
    result = solved({"A1": 3, "B1": formula}, maximize="B1", by="A1", subject_to=["A1>=2"])
    assert result.status == "feasible"


@pytest.mark.parametrize("formula", ["=(0.3*A1-0.7*A2)^2-0.01*A1", "=1E9+ABS(A1-A2)-A2"])
def test_what_falls_for_ever_is_unbounded(formula):
    assert solved({"A1": [1, 1], "B1": formula}, minimize="B1", by="A1:A2").status == "unbounded"


@pytest.mark.parametrize(
    ("formula", "least"),
    [("=2-A1*A2*A3", 1), ("=A1^2-A2^2+A3^2", -1), ("=A1^3+A2^2+A3^4", -1), ("=A1*A2+A3^2", -1)],
)
def test_a_saddle_is_left(formula, least):
    cells = {"A1:A3": 0, "B1": formula}
    result = solved(cells, minimize="B1", by="A1:A3", subject_to=["-1<=A1:A3<=1"])
    assert (result.status, result.objective) == ("local_optimum", pytest.approx(least))


def test_a_saddle_on_a_constraint_is_left():
    """Hock and Schittkowski's problem 41, from a point where every slope is 0."""
    cells = {"A1:A4": 0, "B1": "=2-A1*A2*A3"}
    rules = ["A1+2*A2+2*A3=A4", "0<=A1:A3<=1", "0<=A4<=2"]
    result = solved(cells, minimize="B1", by="A1:A4", subject_to=rules)
    assert (result.status, result.objective) == ("local_optimum", pytest.approx(52 / 27))


@pytest.mark.parametrize(
    ("cells", "best"),
    [
        ({"E1": "=SUM(_xlfn.ANCHORARRAY(C1))-3.2*A1"}, 3),
        # C4 is empty until the spill grows into it, and so is D5.
        ({"E1": "=A1-3*C4"}, 4),
        ({"D1": "{=_xlfn.SEQUENCE(C4+1)}", "E1": "=A1-3*D5"}, 4),
    ],
)
def test_a_spill_is_tried_at_every_size(cells, best):
    cells = {"A1": 1, "C1": "{=_xlfn.SEQUENCE(A1)}"} | cells
    book = dynamic(author(cells), *({"C1", "D1"} & set(cells)))
    rules = ["A1 integer", "1<=A1<=6"]
    result = sheetsolve.solve(book, minimize="E1", by="A1", subject_to=rules, write=False)
    assert (result.status, values(result)) == ("optimal", [best])


def test_a_goal_is_sought_through_a_spill_that_grows():
    cells = {"A1": 1, "C1": "{=_xlfn.SEQUENCE(ROUND(A1,0))}", "E1": "=SUM(C1:C50)+A1/100"}
    book = dynamic(author(cells), "C1")
    result = sheetsolve.seek(book, cell="E1", to=21.06, by="A1", write=False)
    assert result.points[0].value == pytest.approx(6)


@pytest.mark.parametrize(("rule", "status"), [("A1<=4", "feasible"), ("B1<=0", "no_solution")])
def test_a_point_that_cannot_be_computed_forbids_a_proof(rule, status):
    cells = {"A1": 1, "B1": "=IF(A1=3,MyMacro(A1),10+A1)"}
    rules = ["A1 integer", "1<=A1<=5", rule]
    assert solved(cells, minimize="B1", by="A1", subject_to=rules).status == status


@pytest.mark.parametrize(
    "count",
    [
        "COUNT(C1:C2)",
        "COUNT(C1,C2)",
        "SUBTOTAL(2,C1:C2)",
        "_xlfn.AGGREGATE(2,6,C1:C2)",
        'COUNTIF(C1:C2,">=0")',
        "SUMPRODUCT(--ISNUMBER(C1:C2))",
        "2-ISERROR(C1)",
        "2-ISERR(C1)",
        "2-(TYPE(C1)=16)",
        "IFERROR(2+0*C1,1)",
        "ROWS(_xlfn.TOCOL(C1:C2,2))",
    ],
)
def test_a_count_changes_when_a_value_becomes_an_error(count):
    cells = {"A1": 0, "C1": ["=SQRT(3-A1)", 1], "B1": f"=A1+10*({count})"}
    result = solved(cells, minimize="B1", by="A1", subject_to=["A1 integer", "0<=A1<=6"])
    assert (result.status, result.objective) == ("optimal", 14)


@pytest.mark.parametrize("few", [True, False])
def test_a_row_of_whole_variables_holds_to_rounding(monkeypatch, few):
    monkeypatch.setattr(search, "is_small", lambda _: few)
    cells = {"A1:A3": 0, "B1": [6_000_000, 4_000_001, 3_000_000], "C1": [9, 8, 1]}
    cells |= {"D1": ["=SUMPRODUCT(A1:A3,C1:C3)", "=SUMPRODUCT(A1:A3,B1:B3)"]}
    names = saved_model("$D$1", "max", "$A$1:$A$3", [("$D$2", "<=", 1e7), ("$A$1:$A$3", "bin", "")])
    result = solved(cells, names)
    assert (result.status, values(result)) == ("optimal", [1, 0, 1])
    over = sheetsolve.Workbook(as_bytes(author(cells | {"A1": [1, 1]}, names)))
    assert "infeasible-point" in [f.rule for f in sheetsolve.verify(over.to_bytes()).findings]


@pytest.mark.parametrize(
    ("objective", "rule", "status"),
    [("=A1*C1", "A1<=5", "feasible"), ("=A1", "A1<=C1", "feasible"), ("=A1", "A1<=5", "optimal")],
)
def test_one_draw_of_random_numbers_proves_nothing(objective, rule, status):
    cells = {"A1": 0, "B1": objective, "C1": "=1+C2", "C2": "=RAND()"}
    result = solved(cells, maximize="B1", by="A1", subject_to=[rule])
    assert (result.status, "Sheet1!C2" in result.message) == (status, status == "feasible")


@pytest.mark.parametrize("rule", ["G240>=0", "G240<=1000080", "A1+A2<=1E12"])
def test_a_trend_in_years_is_fitted_under_a_constraint(rule):
    share = np.linspace(0, 1, 240)
    year, y = 2000 + 20 * share, 1e6 + 30 * share + 60 * share**2 + 25 * np.sin(7 * share)
    cells = {"A1:A3": 0, "D1": year, "E1": y, "C1": "=SUMXMY2(E1:E240,G1:G240)"}
    cells["G1:G240"] = "=$A$1+$A$2*D{r}+$A$3*D{r}^2"
    result = solved(cells, minimize="C1", by="A1:A3", subject_to=rule)
    # Measured from the last month, the first coefficient is the last estimate.
    design, y = np.vander(share - 1, 3, increasing=True), y - 1e6
    if rule == "G240<=1000080":
        assert np.linalg.lstsq(design, y)[0][0] > 80
        design, y = design[:, 1:], y - 80
    least = np.linalg.lstsq(design, y)[1][0]
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=1e-6))


def test_large_amounts_are_rounded_to_keep_their_total():
    amounts = np.random.default_rng(0).uniform(1e7, 9e7, 8).round(2)
    total, best = round(amounts.sum()), np.floor(amounts)
    best[np.argsort(best - amounts)[: total - int(best.sum())]] += 1
    cells = {"A1:A8": 0, "B1": amounts, "C1": "=SUMXMY2(A1:A8,B1:B8)"}
    rules = ["A1:A8 integer", f"SUM(A1:A8)={total}"]
    result = solved(cells, minimize="C1", by="A1:A8", subject_to=rules)
    assert (result.status, values(result)) == ("optimal", best.tolist())


@pytest.mark.parametrize("seed", range(4))
def test_whole_costs_are_proven_to_the_last_unit(monkeypatch, seed):
    monkeypatch.setattr(search, "is_small", lambda _: False)
    random = np.random.default_rng(seed)
    weights, worths = random.integers(1, 4, 10), 10**9 + random.integers(0, 9, 10)
    choices = np.indices([2] * 10).reshape(10, -1).T
    cells = {"A1:A10": 0, "B1": weights, "C1": worths, "D1": "=SUMPRODUCT(A1:A10,C1:C10)"}
    rules = ["A1:A10 binary", "SUMPRODUCT(A1:A10,B1:B10)<=9"]
    result = solved(cells, maximize="D1", by="A1:A10", subject_to=rules)
    best = (choices[choices @ weights <= 9] @ worths).max()
    assert (result.status, result.objective) == ("optimal", best)


@pytest.mark.parametrize(
    ("formula", "start", "best"), [("(A{r}-10)^3", 500, 0), ("COSH(A{r}-1E7-10)", 1e7, 1e7 + 10)]
)
def test_neither_an_inflection_nor_a_large_offset_passes_for_a_minimum(formula, start, best):
    book = as_bytes(author({"A1:A8": start, "B1:B8": "=" + formula}))
    model = {"minimize": "B1", "by": "A1", "subject_to": "A1>=0", "write": False}
    for result in (sheetsolve.solve(book, **model), *sheetsolve.solve_each_row(book, **model).rows):
        assert (result.status, values(result)) == ("local_optimum", pytest.approx([best], abs=1e-4))
