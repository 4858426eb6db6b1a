"""Seeded random sheets, with choices, lookups, texts, errors and a recurrence."""

import random

ROWS = 40
ITEMS = [0, 1, 2, 2, 3, 7, -1, 0.5, 2.5, 10, None, None, "a", "A", "b", "2", True]
SHAPES = [
    *(f"({{x}}{symbol}{{x}})" for symbol in ("+", "-", "*", "/", "&", "=", "<", ">=")),
    *(
        "-{x}",
        "ABS({x})",
        "SQRT({x})",
        "IF({x},{x},{x})",
        "IFERROR({x},{x})",
        "CHOOSE({x},{x},{x})",
        "IFS({x},{x},{x},{x})",
    ),
    *(
        "ISNUMBER({x})",
        "AND({range},{x})",
        "LEFT({x},{x})",
        "SWITCH({x},1,{x},{x})",
        "ROUND({x},0)",
    ),
    *(
        f"{name}({{range}})"
        for name in (
            "SUM",
            "MAX",
            "MIN",
            "COUNT",
            "AVERAGE",
            "SUMSQ",
            "MEDIAN",
            "COUNTBLANK",
            "ROWS",
        )
    ),
    *(
        "COUNTIF({range},{x})",
        'COUNTIF({range},">"&{x})',
        'SUMIF({range},"<>"&{x})',
        "SUMIF({column},{x},$C$1:$C$40)",
    ),
    *(
        'SUMIFS($C$1:$C$40,{column},{x},{column},"<="&{x})',
        "SUMPRODUCT(--({column}={x}))",
        "SUM(IF({x},{range},{range}))",
    ),
    *(
        "MATCH({x},{range},0)",
        "MATCH({x},{range})",
        "VLOOKUP({x},$A$1:$C$40,{x},FALSE)",
        "XMATCH({x},{column},-1)",
    ),
    *(
        "INDEX({range},{x})",
        "OFFSET($A$2,{x},1)",
        "SUM(OFFSET(B{{r}},0,0,{x}))",
        'INDIRECT("B"&{x})',
    ),
]


def expression(draw, columns, depth):
    letter = draw.choice(columns)
    if depth == 0 or draw.random() < 0.2:
        return draw.choice([f"{letter}{{r}}"] * 4 + [f"{letter}{{p}}", f"${letter}$3", "2", '"a"'])

    class Parts(dict):
        def __missing__(self, name):
            if name == "x":
                return expression(draw, columns, depth - 1)
            own = draw.choice(columns)
            ranges = [
                f"${own}$1:${own}$40",
                f"{own}$1:{own}{{r}}",
                f"{own}{{r}}:{own}$40",
                "A{r}:C{r}",
                f"{own}:{own}" if draw.random() < 0.3 else f"{own}1:{own}{{r}}",
                "A$1:B{p}",
            ]
            return ranges[0] if name == "column" else draw.choice(ranges)

    return draw.choice(SHAPES).format_map(Parts())


def random_sheet(seed):
    """Three columns of data, four of formulas on them, and one recurrence."""
    draw = random.Random(seed)
    cells = {
        "A1": [
            [draw.choice(ITEMS if seed % 2 else ITEMS[:10]) for _ in range(3)] for _ in range(ROWS)
        ]
    }
    for i, letter in enumerate("DEFG"):
        cells[f"{letter}2:{letter}{ROWS}"] = "=" + expression(draw, "ABCDEF"[: 3 + i], 2)
    step = draw.choice(
        ["H{p}*0.5+", "MAX(H{p},1)-", "IFERROR(H{p},0)+", "COUNT(H$1:H{p})&", "IF(H{p}>3,0,H{p})+"]
    )
    cells[f"H2:H{ROWS}"] = "=" + step + expression(draw, "ABCDEFG", 1)
    return cells
