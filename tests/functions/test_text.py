import fnmatch
import random

import pytest
from sheets import calculated, column, grid, value

CELLS = {"A1": ["Sun", None, 2.5, True], "B1": "=1/0"}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ('LEFT("Sale Price",4)', "Sale"),
        ("LEFT(12345)", "1"),
        ('LEFT("abc",-0.5)', "#VALUE!"),
        ('RIGHT("abc",0)', ""),
        ('RIGHT("abc",1E300)', "abc"),
        ('MID("Fluid Flow",7,20)', "Flow"),
        ('MID("abc",0,1)', "#VALUE!"),
        ("LEN(1/3)", 17),
        ("LEN(A2)", 0),
        ("LEN(B1)", "#DIV/0!"),
        ('LEN("a😀")&MID("a😀b",2,2)&FIND("b","a😀b")', "3😀4"),
        ('TRIM("  First  Quarter ")', "First Quarter"),
        ('UPPER("straße")&LOWER("E. É")', "STRAßEe. é"),
        ('PROPER("2-way 76BudGet it\'s")', "2-Way 76Budget It'S"),
        ('CLEAN(CHAR(9)&"a"&CHAR(10))', "a"),
        ('FIND("M","Miriam McGovern",3)', 8),
        ('FIND("m","M")', "#VALUE!"),
        ('FIND("","abc",2)', 2),
        ('SEARCH("margin","Profit Margin")', 8),
        ('SEARCH("~*?","a*b")', 2),
        ('SEARCH("[a]","b[A]")', 2),
        ('SEARCH(REPT("*a",60)&"b",REPT("a",30000))', "#VALUE!"),
        ('SUBSTITUTE("Quarter 1, 2011","1","2",3)', "Quarter 1, 2012"),
        ('SUBSTITUTE("aaa","","b")&SUBSTITUTE("aaa","a","b",4)', "aaaaaa"),
        ('REPLACE("abcdefghijk",6,5,"*")', "abcde*k"),
        ('REPT("*-",2.9)&REPT("",1E300)', "*-*-"),
        ('EXACT("Word","word")', False),
        ('VALUE("$1,000")+VALUE(A2)', 1000),
        ("VALUE(A4)", "#VALUE!"),
        ('NUMBERVALUE("2.500,27",",",".")', 2500.27),
        ('NUMBERVALUE(" 3 0%")', 0.3),
        ('NUMBERVALUE("1.2,3")', "#VALUE!"),
        ('CHAR(128)&CODE("€")&UNICHAR(937)&UNICODE("Ω")', "€128Ω937"),
        ("CHAR(0)", "#VALUE!"),
        ("UNICHAR(55296)", "#N/A"),
        ('ENCODEURL("a b/é")', "a%20b%2F%C3%A9"),
        ('CONCAT(A:A,"!")', "Sun2.5TRUE!"),
        ("CONCAT(A1:B1)", "#DIV/0!"),
        ('TEXTJOIN(", ",TRUE,A1:A4)', "Sun, 2.5, TRUE"),
        ('TEXTJOIN({"-","+"},FALSE,A1:A4)', "Sun-+2.5-TRUE"),
        ('TEXTBEFORE("a-b-c","-",-1)', "a-b"),
        ('TEXTAFTER("aXbxc","x",1,1)', "bxc"),
        ('TEXTAFTER("a-b","-",2)', "#N/A"),
        ('TEXTBEFORE("a-b","-",2,,1)', "a-b"),
        ('TEXTAFTER("abc","x",,,,"none")', "none"),
        ('ARRAYTOTEXT({1,"a";TRUE,#N/A},1)', '{1,"a";TRUE,#N/A}'),
        ('VALUETOTEXT("a",1)&VALUETOTEXT(B1)', '"a"#DIV/0!'),
        ("FIXED(1234.567,1)&FIXED(-1234.567,-1,TRUE)", "1,234.6-1230"),
        ("DOLLAR(-1234.567,-2)&DOLLAR(99.888)", "($1,200)$99.89"),
        ("FIXED(1,128)", "#VALUE!"),
        ("BASE(15,2,10)&BASE(100,16)", "000000111164"),
        ('HYPERLINK("report.xlsx","Report")&HYPERLINK("x")', "Reportx"),
        ('CELL("address",B2:C3)&CELL("ROW",A3)&CELL("col",C1)&CELL("contents",A1)', "$B$233Sun"),
        ('CELL("type",A1)&CELL("type",A2)&CELL("type",A3)', "lbv"),
        ('IFERROR(CELL("width",A1),0)', None),
    ],
)
def test_function(formula, expected):
    assert value(formula, CELLS) == expected


@pytest.mark.parametrize(
    ("number", "code", "expected"),
    [
        (1234.567, "$#,##0.00", "$1,234.57"),
        (2.675, "0.00", "2.68"),
        (-0.004, "0.00", "0.00"),
        (0.285, "0.0%", "28.5%"),
        (0.5, "#.##", ".5"),
        (5, "??0.0?", "  5.0 "),
        (1234, "0000000", "0001234"),
        (12200000, "0.00E+00", "1.22E+07"),
        (12200000, "##0.0E+0", "12.2E+6"),
        (9.999, "0.0E+0", "1.0E+1"),
        (12200000, "0.0,,", "12.2"),
        (4.34, "# ?/?", "4 1/3"),
        (0.3, "?/8", "2/8"),
        (1234567898, "[<=9999999]###-####;(###) ###-####", "(123) 456-7898"),
        (-12.5, "0.0_);[Red](0.0)", "(12.5)"),
        (0, '0;-0;"nil"', "nil"),
        (-3, "0;;", ""),
        (1 / 3, "General", "0.333333333"),
        (123456789012, "General", "1.23457E+11"),
        ("12", "0.0", "12.0"),
        ("abc", "0.0", "abc"),
        ("abc", '0;0;0;"<"@">"', "<abc>"),
        (True, "0", "TRUE"),
        (39507.5, "dddd, mmmm d, yyyy", "Friday, February 29, 2008"),
        (39507.5625, "mm/dd/yy h:mm AM/PM", "02/29/08 1:30 PM"),
        (1.5, "[h]:mm", "36:00"),
        (61.25 / 86400, "mm:ss.00", "01:01.25"),
        (60, "yyyy-mm-dd", "1900-02-29"),
        (-1, "yyyy", "#VALUE!"),
        (1, '"open', "#VALUE!"),
        (39507, "[$-407]mmmm", None),
    ],
)
def test_number_format(number, code, expected):
    assert value("TEXT(A1,A2)", {"A1": [number, code]}) == expected


@pytest.mark.parametrize(
    "formula",
    [
        'REPT("ab",16384)',
        'REPT("a",1E300)',
        'SUBSTITUTE(A1,"a",A1)',
        "REPLACE(A1,1,0,A1)",
        "CONCAT(A1,A1)",
        "TEXTJOIN(A1,FALSE,B1:B9)",
        'TEXT(A1,"@@")',
    ],
)
def test_no_text_is_longer_than_a_cell_holds(formula):
    assert value(formula, {"A1": "a" * 20_000}) == "#VALUE!"


def test_search_agrees_with_fnmatch():
    draw = random.Random(1)
    rows = [
        ["".join(draw.choices("ab*?", k=4)), "".join(draw.choices("abc", k=6))] for _ in range(300)
    ]
    found = column(calculated({"A1": rows, "C1:C300": "=SEARCH(A{r},B{r})"}), "C1:C300")
    expected = [
        next((i + 1 for i in range(7) if fnmatch.fnmatch(text[i:], pattern + "*")), "#VALUE!")
        for pattern, text in rows
    ]
    assert found == expected


def test_split_pads_short_rows():
    cells = {"A1:C2": '{=TEXTSPLIT("1,2,,3;4",",",";",TRUE)}'}
    assert grid(calculated(cells), "A1:C2") == [["1", "2", "3"], ["4", "#N/A", "#N/A"]]


@pytest.mark.parametrize(
    "formula", ["MID(A{r},2,B{r})", 'TEXT(A{r},"0.0")', 'TEXTJOIN("-",FALSE,A$1:A{r})']
)
def test_a_block_gives_what_its_cells_give(formula):
    cells = {"A1": [["abc", 1], [1, 2], [True, 2], [None, -1], [12.25, "x"], ["=NA()", 1]]}
    together = column(calculated({**cells, "C1:C6": "=" + formula}), "C1:C6")
    assert together == [value(formula.format(r=row), cells) for row in range(1, 7)]
