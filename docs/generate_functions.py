"""Write docs/functions.md from the registry. Usage: python docs/generate_functions.py"""

import re
from collections import defaultdict
from pathlib import Path

from sheetsolve.engine.evaluator import SPECIAL_FORMS
from sheetsolve.functions.declare import Elementwise
from sheetsolve.functions.table import everything
from sheetsolve.graph.nodes import Form

PAGE = Path(__file__).with_name("functions.md")
# How a file spells the operators @ and #.
OPERATORS = {"SINGLE", "ANCHORARRAY"}
SLOPES = {Form.STEPPED: "stepped", Form.UNKNOWN: "finite differences"}

REFUSED = {
    "AMORDEGRC": "Engines disagree on its rounding and its last periods.",
    "ASC DBCS PHONETIC BAHTTEXT": "They serve other languages; sheetsolve has US settings only.",
    "INFO GETPIVOTDATA": "They read the running program or a pivot table's cache.",
    "REGEXTEST REGEXEXTRACT REGEXREPLACE": (
        "A workbook's pattern could run without end, and Python's dialect is not Excel's."
    ),
    "FORECAST.ETS FORECAST.ETS.CONFINT FORECAST.ETS.SEASONALITY FORECAST.ETS.STAT": (
        "The result depends on a fitting method that we cannot reproduce."
    ),
    "GROUPBY PIVOTBY FILTERXML": "Not implemented.",
    "WEBSERVICE RTD STOCKHISTORY IMAGE PY CUBEVALUE CUBEMEMBER CUBESET": (
        "These, and the other cube functions, need a server."
    ),
}


def slope(function):
    form = function.kernel.form if isinstance(function.kernel, Elementwise) else function.form
    return SLOPES.get(form, "exact")


def groups():
    """The names, by who computes them and by their slope."""
    found = defaultdict(list)
    for name, function in everything().items():
        found["native" if function.native else "bridged", slope(function)].append(name)
    found["native", "exact"] += SPECIAL_FORMS
    return {
        group: sorted(n for n in names if re.fullmatch(r"[A-Z][\w.]*", n) and n not in OPERATORS)
        for group, names in found.items()
    }


def page():
    found = groups()
    counts = {
        kind: sum(len(names) for (source, _), names in found.items() if source == kind)
        for kind in ("native", "bridged")
    }
    order = sorted(found, key=lambda group: (group[0] != "native", group[1]))
    return (
        PAGE.with_suffix(".template")
        .read_text(encoding="utf-8")
        .format(
            total=sum(counts.values()),
            groups="\n".join(
                f"| {' | '.join(group)} | {len(found[group])} | {' '.join(found[group])} |"
                for group in order
            ),
            refused="\n".join(f"| {names} | {reason} |" for names, reason in REFUSED.items()),
            **counts,
        )
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
