"""Each sentence about a coefficient, checked against the curve written out in NumPy."""

import re

import numpy as np
import pytest
from fits import fitted
from models import solved
from numpy import exp, log, log10, pi, sin, sqrt

# u runs from 0 to about 10 wherever x starts. A form gives its equation and its coefficients.
FORMS = [
    ("a+b*exp(-c*u)", lambda u, x, a, b, c: a + b * exp(-c * u), (20, 60, 0.3)),
    ("a*exp(b*u)", lambda u, x, a, b: a * exp(b * u), (3, 0.2)),
    ("a*(u+1)*exp(-b*u)", lambda u, x, a, b: a * (u + 1) * exp(-b * u), (9, 0.3)),
    ("a*x^b", lambda u, x, a, b: a * x**b, (3, 0.6)),
    ("a*x^b*exp(-u/4)", lambda u, x, a, b: a * x**b * exp(-u / 4), (3, 0.6)),
    ("a+b*sqrt(u)", lambda u, x, a, b: a + b * sqrt(u), (4, 3)),
    ("a+b*u^2", lambda u, x, a, b: a + b * u**2, (4, 3)),
    ("a-b*u/10", lambda u, x, a, b: a - b * u / 10, (4, 3)),
    ("a+b*log10(x)", lambda u, x, a, b: a + b * log10(x), (4, 3)),
    ("a+b*ln(u+1)", lambda u, x, a, b: a + b * log(u + 1), (4, 3)),
    ("a*u/(b+u)", lambda u, x, a, b: a * u / (b + u), (50, 2)),
    ("a+b*sin(pi*u/2.5)", lambda u, x, a, b: a + b * sin(pi * u / 2.5), (10, 4)),
    ("a/(1+exp(-b*(x-c)))", lambda u, x, a, b, c: a / (1 + exp(-b * (x - c))), (40, 1, None)),
    ("a+b*exp(-(x-c)^2/4)", lambda u, x, a, b, c: a + b * exp(-((x - c) ** 2) / 4), (2, 9, None)),
]
STEPS = {
    "from zero": (0, np.linspace(0, 10, 21)),
    "positive": (0.5, np.linspace(0, 10, 21)),
    "years": (1990, np.linspace(0, 10, 21)),
    "two values": (0, np.repeat([0.0, 1], 5)),
}
N = r"(-?[\d,.]+(?:E[-+]\d+)?)"


def near(found, wanted, share=2e-3):
    np.testing.assert_allclose(found, wanted, rtol=share, atol=1e-9)


def check(sentence, f, x, value):
    """`f` takes x, and another value for the coefficient. Gives the kind of sentence."""

    def says(pattern):
        nonlocal said
        match = re.fullmatch(pattern.replace("#", N) + r"\.", sentence)
        said = match and [
            float(word.replace(",", "")) if re.fullmatch(N, word or "") else word
            for word in match.groups()
        ]
        return match

    said, between = [], np.linspace(x.min(), x.max(), 7)[1:]
    if says("y is # where x is 0"):
        near([f(0.0), value], said[0])
        return "start"
    if says("y levels off at # as x grows"):
        near([*f(x.max() + np.array([1e6, 1e6 + 1.3])), value], said[0])
        return "level"
    if says("y is halfway from # to # at this value of x"):
        near([f(value), f(value + 1e6)], [(said[0] + said[1]) / 2, said[1]])
        return "halfway"
    if says("y reaches its peak of # at this value of x"):
        near([f(value), f(np.linspace(x.min(), x.max(), 999)).max()], said[0])
        return "peak"
    if says("y is # (higher|lower) for each (?:# more|doubling) of x"):
        later = between + said[2] if said[2] else 2 * between
        near(f(later) - f(between), said[0] * (1 if said[1] == "higher" else -1))
        return "slope" if said[2] else "logarithm"
    if says("y is # higher where x is 1 rather than 0"):
        near(f(1.0) - f(0.0), said[0])
        return "flag"
    if says("y is multiplied by # for each doubling of x"):
        near(f(2 * between) / f(between), said[0])
        return "power"
    if says("(?:y|The gap between y and #) (doubles|halves) for each # more of x"):
        level = said[0] or 0
        ratios = (f(between[:3] + said[2]) - level) / (f(between[:3]) - level)
        near(ratios, 2 if said[1] == "doubles" else 0.5, 0.01)
        return "rate"
    if says(r"(?:y|The gap between y and #) is proportional to \w"):
        np.testing.assert_allclose(f(x, 2 * value) - f(x), f(x) - (said[0] or 0), atol=0.01)
        return "proportion"
    if says(r"\w (raises|lowers) y by # in (?:every row|# of the rows)"):
        moves = (f(x) - f(x, 0)) * (1 if said[0] == "raises" else -1)
        assert np.isclose(moves, said[1], 2e-3).sum() == (said[2] or len(x))
        return "shift"
    if says(r"Raising \w by # makes the curve steeper, and moves y by up to #"):
        assert np.abs(np.diff(f(x, value + said[0]))).max() > np.abs(np.diff(f(x))).max()
        near(np.abs(f(x, value + said[0]) - f(x)).max(), said[1], 0.2)
        return "steepness"
    nudge = r"Raising \w by # (raises|lowers) y by up to #,? (?:most )?where x is #(?:, and .*)?"
    assert says(nudge), sentence
    moves = (f(x, value + said[0]) - f(x)) * (1 if said[1] == "raises" else -1)
    near([moves.max(), moves[x == said[3]].max()], said[2], 0.2)
    return "nudge"


def kinds_of(random, form, first, u):
    (text, shape, truth), x = form, first + u
    truth = [first + 5 if one is None else one * random.uniform(0.8, 1.2) for one in truth]
    y = shape(u, x, *truth)
    if not np.isfinite(y).all() or len(truth) > len(set(x)) or ("x^" in text and first > 1):
        return
    y += 0.01 * np.ptp(y) * random.normal(size=len(x))
    options = {"equation": text.replace("u", f"(x-{first})"), "start": dict(zip("abc", truth))}
    fit = fitted({"x": x, "y": y}, "y", None, **options).fit
    for name, sentence in fit.meanings.items():

        def f(at, other=None, name=name):
            changed = {} if other is None else {name: other}
            return shape(at - first, at, **{**fit.coefficients, **changed})

        if fit.reasons.get(name) != "undetermined":
            yield check(sentence, f, x, fit.coefficients[name])


def test_every_kind_of_sentence_is_true():
    random = np.random.default_rng(5)
    with np.errstate(all="ignore"):
        seen = {
            (steps, kind)
            for steps, (first, u) in STEPS.items()
            for form in FORMS
            for kind in kinds_of(random, form, first, u)
        }
    assert len({kind for _, kind in seen}) == 13
    assert {("years", "halfway"), ("years", "slope"), ("from zero", "power")} <= seen


@pytest.mark.parametrize(
    ("wild", "mutant", "opening"),
    [
        ("$H$1*A{r}/($H$3+A{r})", "$H$2*A{r}/($H$3+A{r})", "In each data set, v is halfway to"),
        ("$H$1*A{r}/($H$3+A{r})", "$H$2*A{r}/(6+A{r})", "For v wild, v is halfway from 0 to"),
    ],
)
def test_a_coefficient_is_described_for_the_data_sets_that_share_it(wild, mutant, opening):
    s = 2.0 ** np.arange(6)
    rates = np.outer(s / (6 + s), [100, 50]) + np.random.default_rng(1).normal(size=(6, 2))
    cells = {
        "A1": [["S", "v wild", "v mutant"], *np.c_[s, rates].tolist()],
        "D2:D7": "=" + wild,
        "E2:E7": "=" + mutant,
        "H1": [90, 40, 5, None, "=SUMXMY2(B2:C7,D2:E7)"],
    }
    assert solved(cells, minimize="H5", by="H1:H3").fit.meanings["Sheet1!H3"].startswith(opening)


X = np.arange(1.0, 25)


def meanings_of(estimate, y, start, inline=False):
    cells = {
        "A1": [["x", "y"], *np.c_[X, y + 0.01 * sin(7 * X)].tolist()],
        "G1": [list(pair) for pair in zip("abc", start)],
        "D2:D25": f"=(B{{r}}-({estimate}))^2" if inline else "=(B{r}-C{r})^2",
        "H5": "=SUM(D2:D25)",
    }
    fit = solved(cells | {"C2:C25": "=" + estimate}, minimize="H5", by="H1:H3").fit
    return {fit.terms[key]: text for key, text in fit.meanings.items()}


@pytest.mark.parametrize("inline", [False, True])
def test_a_rise_is_measured_across_a_kink(inline):
    y = 2 + 1.5 * np.minimum(X, 13.9)
    said = meanings_of("$H$1+$H$2*MIN(A{r},$H$3)", y, [2, 1.5, 13.5], inline)
    assert said["c"] == "Raising c by 1 raises y by up to 1.5."


def test_a_ceiling_is_not_said_to_be_added():
    y = np.minimum(2 + 1.5 * X, 22) + X
    said = meanings_of("MIN($H$1+$H$2*A{r},$H$3)+A{r}", y, [2, 1.5, 21])
    assert said["c"] == "Raising c by 1 raises y by up to 1."


@pytest.mark.parametrize(
    ("test", "start", "wanted"),
    [
        ("A{r}<$H$3", 10.5, "Any value between 10 and 11 gives the same estimates."),
        ("A{r}<2*$H$3", 5.25, None),
        (
            "A{r}+0*$H$3<10.5",
            10.5,
            "Other values would fit as well, so this one means nothing alone.",
        ),
    ],
)
def test_a_break_point_has_an_effect_without_a_slope(test, start, wanted):
    y = np.where(X < 10.5, 3 * X, 60)
    assert meanings_of(f"IF({test},$H$1*A{{r}},$H$2)", y, [3, 60, start]).get("c") == wanted
