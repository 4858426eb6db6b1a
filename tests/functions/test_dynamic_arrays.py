import numpy as np
import pytest
from sheets import calculated, column, grid, traced, value

from sheetsolve.graph.nodes import Form

CELLS = {"A1": [[3, "b"], [1, "A"], [2, "a"], [1, "c"]], "C1": ["x", None, 5, True]}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("SEQUENCE(2,3,5,-2)", "{5,3,1;-1,-3,-5}"),
        ("SEQUENCE(,2)", "{1,2}"),
        ("SEQUENCE(0)", "{#CALC!}"),
        ("SEQUENCE(-1)", "{#VALUE!}"),
        ("FILTER(A1:B4,A1:A4>1)", '{3,"b";2,"a"}'),
        ("FILTER(A1:B2,{0,1})", '{"b";"A"}'),
        ("FILTER(A1:A4,A1:A4>9)", "{#CALC!}"),
        ('FILTER(A1:A4,A1:A4>9,"none")', '{"none"}'),
        ("FILTER(A1:A4,A1:A3>0)", "{#VALUE!}"),
        ("FILTER(A1:A4,1/(A1:A4-2))", "{#DIV/0!}"),
        ("SORT(A1:B4,2)", '{1,"A";2,"a";3,"b";1,"c"}'),
        ("SORT(A1:B4,{1,2},{1,-1})", '{1,"c";1,"A";2,"a";3,"b"}'),
        ("SORT(C1:C4,,-1)", '{TRUE;"x";5;}'),
        ("SORT({3,1,2},,,TRUE)", "{1,2,3}"),
        ("SORT(A1:B4,3)", "{#VALUE!}"),
        ("SORT(A1:B4,NA())", "{#N/A}"),
        ("SORTBY(B1:B4,A1:A4,,B1:B4,-1)", '{"c";"A";"a";"b"}'),
        ("SORTBY(B1:B4,A1:A3)", "{#VALUE!}"),
        ("UNIQUE(B1:B4)", '{"b";"A";"c"}'),
        ("UNIQUE(A1:A4,,TRUE)", "{3;2}"),
        ("UNIQUE({1,1,1;2,3,2},TRUE)", "{1,1;2,3}"),
        ("TAKE(A1:B4,-2,1)", "{2;1}"),
        ("TAKE(A:B,1)", '{3,"b"}'),
        ("DROP(A1:A4*2,-3)", "{6}"),
        ("DROP(A1:B4,,2)", "{#CALC!}"),
        ("TRIMRANGE(A:A)", "{3;1;2;1}"),
        ("HSTACK(A1:A2,7)", "{3,7;1,#N/A}"),
        ("VSTACK(A1:B1,{8,9})", '{3,"b";8,9}'),
        ("CHOOSEROWS(A1:A4,-2,{1,1})", "{2;3;3}"),
        ("CHOOSECOLS(A1:B1,2)", '{"b"}'),
        ("CHOOSECOLS(A1:B4,0)", "{#VALUE!}"),
        ("TOCOL(C:C,1)", '{"x";5;TRUE}'),
        ("TOROW({1,#N/A;3,4},2,TRUE)", "{1,3,4}"),
        ("WRAPROWS(A1:A4,3)", "{3,1,2;1,#N/A,#N/A}"),
        ("WRAPCOLS(A1:A3,2,0)", "{3,2;1,0}"),
        ("WRAPROWS(A1:B2,2)", "{#VALUE!}"),
        ('EXPAND(A1,2,2,"-")', '{3,"-";"-","-"}'),
        ("EXPAND(A1:A4,3)", "{#VALUE!}"),
        ("PERCENTOF(A1:A2,A1:A4)*7", "{4}"),
        ("MAP(A1:A2,B1:B2,LAMBDA(n,t,REPT(t,n)))", '{"bbb";"A"}'),
        ("MAP(A1:A4,LAMBDA(n,SUM(SEQUENCE(n))))", "{6;1;3;1}"),
        ("MAP(A1:A2,LAMBDA(n,ROW(n)))", "{1;2}"),
        ("MAP({1;2},LAMBDA(x,SUM(MAP({10;20},LAMBDA(y,x*y)))))", "{30;60}"),
        ("MAP(A1:A2,LAMBDA(n,{1,2}))", "{#CALC!}"),
        ("MAP(A1:A2,3)", "{#VALUE!}"),
        ('BYROW(A1:C2,LAMBDA(row,COUNTIF(row,"*")))', "{2;1}"),
        ("BYCOL({1,2;3,4},LAMBDA(col,SUM(col)))", "{4,6}"),
        ("MAKEARRAY(2,2,LAMBDA(i,j,10*i+j))", "{11,12;21,22}"),
        ("SCAN(0,{1,2;3,4},LAMBDA(sum,x,sum+x))", "{1,3;6,10}"),
        ("REDUCE(,A1:A4,LAMBDA(so_far,x,so_far*x))", "{6}"),
        ("REDUCE(0,A1:A2,LAMBDA(so_far,x,VSTACK(so_far,x)))", "{0;3;1}"),
    ],
)
def test_function(formula, expected):
    assert value(f"ARRAYTOTEXT({formula},1)", CELLS) == expected


@pytest.mark.parametrize(
    "formula",
    [
        "SEQUENCE(1E6,1E4)",
        "EXPAND(1,1E6,1E4)",
        "WRAPROWS(1,1E12)",
        "MAKEARRAY(1E6,1E4,LAMBDA(i,j,1))",
        "REDUCE(0,D:D,LAMBDA(a,b,a+1))",
    ],
)
def test_what_is_too_large_is_refused(formula):
    assert value(f"IFERROR(SUM({formula}),0)") is None


def test_calls_of_a_lambda_never_share_a_random_number():
    assert value("ROWS(UNIQUE(MAKEARRAY(5,1,LAMBDA(i,j,RAND()))))") == 5
    assert value("LET(f,LAMBDA(x,RAND()),f(1)=f(2))") is False


def test_lambda_helpers_take_bare_functions_and_expressions():
    cells = {"A1": [[1, 2], [3, 4]]}
    assert value("MAX(BYROW(A1:B2,_xleta.SUM))", cells) == 7
    assert value("SUM(MAP(A1:A2,A1:A2*2,LAMBDA(a,b,a*b)))", cells) == 20
    assert value("{=COUNTA(LEFT(1/0,{1;2;3}))}") == 3


def test_sort_and_unique_agree_with_python():
    rows = np.random.default_rng(1).integers(0, 6, (200, 2)).tolist()
    distinct = list(map(list, dict.fromkeys(map(tuple, rows))))
    area = f"F1:G{len(distinct)}"
    result = calculated(
        {"A1": rows, "D1:E200": "{=SORT(A1:B200,2,-1)}", area: "{=UNIQUE(A1:B200)}"}
    )
    assert grid(result, "D1:E200") == sorted(rows, key=lambda row: -row[1])
    assert grid(result, area) == distinct


@pytest.mark.parametrize(
    ("formula", "form"),
    [
        ("SEQUENCE(3,1,A1,A2)", Form.LINEAR),
        ("FILTER(A1:A3,B1:B3>0)", Form.LINEAR),
        ("SORTBY(A1:A3,B1:B3)", Form.LINEAR),
        ("TOCOL(HSTACK(TAKE(A1:A3,2),DROP(A1:A3,1)))", Form.LINEAR),
        ("CHOOSECOLS(WRAPROWS(A1:A3,2,A1),2)", Form.LINEAR),
        ("SCAN(0,A1:A3,LAMBDA(sum,x,2*sum+x))", Form.LINEAR),
        ("MAP(A1:A3,LAMBDA(x,x*A1))", Form.QUADRATIC),
        ("BYROW(A1:B3,LAMBDA(row,EXP(SUM(row))))", Form.SMOOTH),
        ("SORT(A1:A3)", Form.STEPPED),
        ("UNIQUE(A1:A3)", Form.STEPPED),
        ("FILTER(B1:B3,A1:A3>0.5)", Form.STEPPED),
        ("FILTER(B1:B3,A1:A3>9,0)", Form.STEPPED),
        ("CHOOSEROWS(B1:B3,A2)", Form.STEPPED),
        ("TAKE(B1:B3,A2)", Form.STEPPED),
        ("TOCOL(LN(A1:A3-0.5),2)", Form.STEPPED),
    ],
)
def test_form_and_slope(formula, form):
    weighted = f"{{=LET(items,{formula},SUM(items*SEQUENCE(ROWS(items))))}}"
    cells = {"A1": [[0.7, 2], [1.9, -1], [0.4, 0.5]], "E1": weighted}
    found, exact, differences = traced(cells, "A1:A3", "E1")
    assert found == form
    np.testing.assert_allclose(exact, differences, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    "formula",
    [
        "FILTER($A$1:$B$4,$A$1:$A$4>=A{r})",
        "SORT(A{r}:C{r},,,TRUE)",
        "UNIQUE(A$1:A{r})",
        "TOROW(A{r}:C{r},1)",
        "CHOOSEROWS($B$1:$B$4,A{r})",
        "HSTACK(A{r},SEQUENCE(A{r}))",
        "MAP($A$1:$A$4,LAMBDA(x,x*A{r}))",
        "SCAN(A{r},$A$1:$A$4,LAMBDA(a,x,a+x))",
    ],
)
def test_a_block_gives_what_its_cells_give(formula):
    formula = f"ARRAYTOTEXT({formula},1)"
    together = column(calculated({**CELLS, "E1:E4": "=" + formula}), "E1:E4")
    assert together == [value(formula.format(r=row), CELLS) for row in range(1, 5)]
