"""Several curves for the same rows, ranked by AICc."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sheetsolve.results.base import Record
from sheetsolve.results.diagnostics import listed
from sheetsolve.results.figures import Figure
from sheetsolve.results.fit import Fit
from sheetsolve.results.parts import Item, Lines, Note, Part, Table

# A smaller share of SST is rounding. Among exact fits, the fewest coefficients then win.
_EXACT = 1e-20
_CLOSE = 2  # in AICc: the usual limit for a difference that the data do not settle
_DECISIVE = 10


@dataclass(frozen=True)
class RankedCurve(Record):
    """One with no AICc is not ranked, and its remark says why."""

    name: str
    equation: str
    remark: str
    coefficients: Mapping[str, float] = field(default_factory=dict)
    sse: float | None = None
    r_squared: float | None = None
    aicc: float | None = None
    difference: float | None = None  # from the least AICc
    weight: float | None = None  # Akaike's: the weights add up to 1

    @classmethod
    def failed(cls, name: str, equation: str, why: str) -> "RankedCurve":
        return cls(name, equation, why[:1].upper() + why[1:])

    @classmethod
    def of(cls, name: str, equation: str, fit: Fit, settled: bool) -> "RankedCurve":
        n, k = fit.n, len(fit.coefficients) + 1  # the variance is estimated too
        aicc, remark = None, f"AICc needs at least {k + 2} rows for it."
        if n > k + 1:
            aicc = n * math.log(max(fit.sse, _EXACT * fit.sst) / n) + 2 * k * n / (n - k - 1)
            loose = [key for key, why in fit.reasons.items() if why == "undetermined"]
            remark = f"The data do not determine {listed(loose)}." if loose else ""
            remark = remark if settled else "The search did not settle on an optimum."
        return cls(name, equation, remark, fit.coefficients, fit.sse, fit.r_squared, aicc)


def _set_aside(curve: RankedCurve, best: float) -> RankedCurve:
    is_closer = curve.aicc is not None and curve.aicc < best - _DECISIVE
    advice = " Yet it follows the data better than any that is ranked, so try it alone."
    return replace(curve, aicc=None, remark=curve.remark + advice * is_closer)


def ranked(curves: Sequence[RankedCurve]) -> list[RankedCurve]:
    """The best comes first, and those with no AICc last.

    One with a remark has no estimate, and its SSE may be owed to rounding, as where its best lies
    at infinity. It is ranked only if all are like that.
    """
    if sound := [c.aicc for c in curves if c.aicc is not None and not c.remark]:
        curves = [_set_aside(c, min(sound)) if c.remark else c for c in curves]
    # Of two that draw the same curve, the shorter equation comes first.
    scored = [(c.aicc, c) for c in curves if c.aicc is not None]
    scored.sort(key=lambda pair: (round(pair[0], 6), len(pair[1].equation)))
    gaps = [max(aicc - scored[0][0], 0.0) for aicc, _ in scored]
    total = sum(math.exp(-gap / 2) for gap in gaps)
    found = [
        replace(curve, difference=gap, weight=math.exp(-gap / 2) / total)
        for gap, (_, curve) in zip(gaps, scored)
    ]
    return found + [curve for curve in curves if curve.aicc is None]


def verdict(ranking: Sequence[RankedCurve]) -> str:
    best, *rest = ranking
    close = [c.name for c in rest if c.difference is not None and c.difference < _CLOSE]
    rivals = f" About as well supported: {listed(close)}." if close else ""
    return f"The best curve by AICc is {best.name}.{rivals}"


def ranking_table(ranking: Sequence[RankedCurve], equations: bool) -> Table:
    def shown(value: float | None, like: float | None = None) -> Item:
        return None if value is None else Figure.of(value, like)

    rows: list[list[Item]] = [
        [
            *(curve.name, curve.equation if equations else None, len(curve.coefficients)),
            *(shown(curve.sse), shown(curve.r_squared, like=0.5)),
            *(shown(curve.aicc, like=100), shown(curve.difference, like=100)),
            shown(curve.weight, like=1),
        ]
        for curve in ranking
        if curve.weight is not None
    ]
    headers = ["Curve", "Equation", "Coefficients", "SSE", "R²", "AICc", "Difference", "Weight"]
    return Table("Curves", headers, rows).without_empty_columns()


def remarks(ranking: Sequence[RankedCurve]) -> list[tuple[str, str]]:
    return [
        (curve.name, "Not ranked. " * (curve.aicc is None) + curve.remark)
        for curve in ranking
        if curve.remark
    ]


def ranking_parts(ranking: Sequence[RankedCurve]) -> Iterator[Part]:
    if ranking:
        yield ranking_table(ranking, equations=False)
        yield Note(verdict(ranking))
    if found := remarks(ranking):
        yield Lines("", [f"{name}: {remark}" for name, remark in found])
