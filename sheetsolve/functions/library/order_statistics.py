"""Medians, percentiles, ranks and modes. A range that the cells share is sorted once."""

from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.reference import allow
from sheetsolve.cells.values import NA, NUM, Values
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import agreed, first_error, row_by_row, tally, unless
from sheetsolve.functions.library.operators import add, divide, multiply, subtract
from sheetsolve.functions.library.rounding import snapped
from sheetsolve.functions.library.totals import Source, sample
from sheetsolve.functions.site import influence, switched
from sheetsolve.functions.windows import Windows, total
from sheetsolve.graph.nodes import Form


class Sorted:
    """Each cell's numbers in rising order. Places count from 0."""

    def __init__(self, *sources: Source) -> None:
        values, present = sample(*sources)
        self.fault = first_error(values)
        self.count = tally(present, values)
        keys = np.where(present, values.numbers, np.inf)[:, 0, 0]
        self.order = np.argsort(keys, axis=1, kind="stable")
        self.rows = np.arange(len(keys)).reshape(-1, 1, 1)
        self.keys = np.take_along_axis(keys, self.order, 1)
        self.values = Values(values.numbers, None, values.nodes)[self.rows[:, 0], 0, 0, self.order]

    def at(self, places: Floats | Ints) -> Values:
        """#NUM! outside the sample."""
        inside = (places >= 0) & (places < self.count.numbers)
        chosen = self.values[self.rows, np.where(inside, places, 0).astype(np.int64)]
        return chosen.failing(~inside, NUM)

    def between(self, place: Values) -> Values:
        """On the line from one item to the next."""
        last = self.count.numbers - 1
        whole = np.floor(place.numbers)
        lower, upper = self.at(whole), self.at(np.minimum(whole + 1, last))
        step = multiply(subtract(place, Values(whole)), subtract(upper, lower))
        return add(lower, step).failing(place.numbers > last, NUM)

    def below(self, x: Floats, or_equal: bool = False) -> Ints:
        """How many items are less than x."""
        if len(self.keys) == 1:
            places: Ints = self.keys[0].searchsorted(x, "right" if or_equal else "left")
            return places
        test = np.less_equal if or_equal else np.less
        allow(len(self.keys), x.shape[-1] * self.keys.shape[1])
        counts: Ints = test(self.keys[:, None, None], x[..., None]).sum(axis=-1)
        return counts

    def result(self, chosen: Values, *deciders: Values) -> Values:
        """It keeps the slope of what was chosen, and has a kink where the order changes."""
        decider = influence(self.values, self.count, *deciders)
        return switched(chosen, decider, form=Form.KINKED).after(self.fault)


@function("MEDIAN", "areas+")
def median(*sources: Source) -> Values:
    data = Sorted(*sources)
    middle = (data.count.numbers - 1) / 2
    return data.result(divide(add(data.at(np.floor(middle)), data.at(np.ceil(middle))), 2))


def _declare_kth(name: str, place: Callable[[Floats, Floats], Floats]) -> None:
    @function(name, "table number")
    def kth(source: Source, k: Values) -> Values:
        data = Sorted(source)
        count = data.count.numbers
        chosen = data.at(place(snapped(k.numbers), count))
        return switched(data.result(chosen.failing((k.numbers < 1) | (k.numbers > count), NUM)), k)


# A fractional k gives the lower of the two items, for both.
_declare_kth("SMALL", lambda k, count: np.floor(k - 1))
_declare_kth("LARGE", lambda k, count: np.floor(count - k))


def _declare_percentiles(suffixes: tuple[str, ...], margin: int) -> None:
    """`margin` is how many places lie between 0% and the first item: 1 for the .EXC forms."""

    def names(stem: str) -> str:
        return " ".join(stem + suffix for suffix in suffixes)

    @function(names("PERCENTILE"), "table number")
    def percentile(source: Source, share: Values) -> Values:
        data = Sorted(source)
        place = subtract(multiply(share, add(data.count, 2 * margin - 1)), margin)
        # A place that misses the last item by rounding alone must not fall outside the sample.
        exact = snapped(share.numbers * (data.count.numbers + 2 * margin - 1)) - margin
        found = data.between(Values(exact, place.tags, place.nodes))
        return data.result(found.failing((share.numbers < 0) | (share.numbers > 1), NUM), share)

    @function(names("QUARTILE"), "table integer")
    def quartile(source: Source, which: Values) -> Values:
        return percentile(source, divide(which, 4))

    @function(names("PERCENTRANK"), "table number integer~3", form=Form.STEPPED)
    def percent_rank(source: Source, x: Values, digits: Values) -> Values:
        data = Sorted(source)
        count, less = data.count.numbers, data.below(x.numbers)
        lower, upper = data.at(less - 1), data.at(less)
        exact = upper.numbers == x.numbers
        short = np.where(exact, 0.0, (upper.numbers - x.numbers) / (upper.numbers - lower.numbers))
        share = np.where(count == 1, 1.0, (less - short + margin) / (count + 2 * margin - 1))
        scale = 10.0 ** np.clip(digits.numbers, 0, 17)
        result = Values(np.floor(snapped(share * scale)) / scale).failing(digits.numbers < 1, NUM)
        return result.failing((less == count) | ((less == 0) & ~exact), NA).after(data.fault)


_declare_percentiles(("", ".INC"), 0)
_declare_percentiles((".EXC",), 1)


def _declare_rank(names: str, share_of_ties: float) -> None:
    @function(names, "number areas logical=FALSE", form=Form.STEPPED)
    def rank(x: Values, source: Source, rising: Values) -> Values:
        data = Sorted(source)
        less, up_to = data.below(x.numbers), data.below(x.numbers, or_equal=True)
        ahead = np.where(rising.numbers, less, data.count.numbers - up_to)
        result = Values(ahead + 1 + share_of_ties * (up_to - less - 1))
        return result.failing(less == up_to, NA).after(data.fault)


_declare_rank("RANK RANK.EQ", 0.0)
_declare_rank("RANK.AVG", 0.5)


@function("TRIMMEAN", "table number")
def trimmed_mean(source: Source, share: Values) -> Values:
    data = Sorted(source)
    count = data.count.numbers
    wrong = (share.numbers < 0) | (share.numbers >= 1) | (count == 0)
    cut = np.where(wrong, 0, np.floor(snapped(count * share.numbers) / 2))
    first = data.rows * data.keys.shape[1]
    kept = Windows(*((first + edge).astype(np.int64).ravel() for edge in (cut, count - cut)))
    mean = divide(kept.fold(data.values.reshape(-1), total), Values(count - 2 * cut))
    return switched(data.result(mean.after(share.failing(wrong, NUM))), share)


def _modes(*sources: Source) -> tuple[Values, Ints, Values]:
    """Each cell's items with its modes first, as they first appear; how many; and any error."""
    data = Sorted(*row_by_row(*sources))
    keys, places = data.keys, np.arange(data.keys.shape[1])
    opens: Bools = np.diff(keys, axis=1, prepend=-np.inf) > 0
    starts = np.maximum.accumulate(np.where(opens, places, 0), axis=1)
    repeats = np.where(np.isfinite(keys), places - starts, 0)
    winners = (repeats == repeats.max(axis=1, keepdims=True)) & (repeats > 0)
    appears = np.where(winners, np.take_along_axis(data.order, starts, 1), len(places))
    count = winners.sum(axis=1).reshape(-1, 1, 1)
    ordered = data.values[data.rows, np.argsort(appears, axis=1)[..., None]]
    return ordered, count, data.fault.failing(count == 0, NA)


@function("MODE MODE.SNGL", "table+", form=Form.STEPPED)
def mode(*sources: Source) -> Values:
    ordered, _, fault = _modes(*sources)
    return ordered[:, :1].after(fault)


@function("MODE.MULT", "table+", form=Form.STEPPED)
def modes(*sources: Source) -> Values:
    ordered, count, fault = _modes(*sources)
    return unless(ordered[:, : max(agreed(count), 1)], fault)


@function("FREQUENCY", "table table", form=Form.STEPPED)
def frequency(source: Source, limits: Source) -> Values:
    data, bins = Sorted(source), Sorted(*row_by_row(limits))
    length = agreed(bins.count.numbers)
    allow(max(len(data.keys), len(bins.keys)), length + 1)
    edges = np.pad(
        bins.keys[:, :length], ((0, 0), (0, 1)), constant_values=np.finfo(np.float64).max
    )
    counts = np.diff(data.below(edges[:, None], or_equal=True)[:, 0], axis=1, prepend=0)
    # Back in the order given. Of equal bins, the first takes all.
    given = np.argsort(bins.order[:, :length], axis=1)
    given = np.pad(given, ((0, 0), (0, 1)), constant_values=length)
    result = Values(np.take_along_axis(counts, given, 1).astype(np.float64)[..., None])
    return unless(result, data.fault, bins.fault)
