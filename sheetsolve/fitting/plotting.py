"""The points, curves and bands of a fit's chart."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sheetsolve.arrays import Floats, Ints, distinct
from sheetsolve.cells.values import NUMBER
from sheetsolve.fitting import words
from sheetsolve.fitting.checks import MOST_PLOTTED, evenly
from sheetsolve.fitting.columns import FitCells, lines, rows_back
from sheetsolve.fitting.grouping import Group, Grouping, neighbours
from sheetsolve.fitting.intervals import Bands, Uncertainty
from sheetsolve.fitting.meanings import Shape
from sheetsolve.fitting.observations import FitRows
from sheetsolve.fitting.words import figure
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.labels import Labels
from sheetsolve.results.plot import FittedLine, Plot, PlottedSet

if TYPE_CHECKING:
    from sheetsolve.fitting.new_rows import Curve

_ON_A_CURVE, _ON_A_LINE = 120, 25  # points
_MOST_ON_CURVES, _MOST_HALVINGS = 3000, 16
_UNSEEN = 0.01  # of the estimates' range: how far a line may pass from one
_DECADES = 200  # the ratio of the largest x to the least, from which the axis may be logarithmic


def _spans_decades(x: Floats) -> bool:
    """Whether a logarithmic axis would spread the values more evenly than a plain one."""
    sizes = distinct(x[x > 0])
    if x.min() < 0 or len(sizes) < 4 or sizes[-1] < _DECADES * sizes[0]:
        return False
    middle = sizes[len(sizes) // 2]
    share = math.log(middle / sizes[0]) / math.log(sizes[-1] / sizes[0])
    return bool(abs(share - 0.5) < abs(middle / sizes[-1] - 0.5) - 0.05)


def _thinned(x: Floats, y: Floats, most: int) -> Ints:
    """So many points evenly, and up to as many more where a line through those misses. x rises."""
    kept = evenly(len(x), most)
    if len(kept) == len(x):
        return kept
    missed = np.flatnonzero(np.abs(np.interp(x, x[kept], y[kept]) - y) > _UNSEEN * np.ptp(y))
    if len(missed) > most:
        # Each stretch keeps its highest and lowest, since even steps would make false waves.
        stretches = np.array_split(missed, most // 2)
        missed = np.array([one[[y[one].argmin(), y[one].argmax()]] for one in stretches]).ravel()
    return distinct(np.append(kept, missed))


def _refined(curve: "Curve", x: Floats, y: Floats, logarithmic: bool, most: int) -> Floats | None:
    """Where to draw a curve, so that it passes through the rows' estimates. None if too many."""
    along, back = (np.log(x), np.exp) if logarithmic else (x, np.positive)
    grid, room = np.linspace(along.min(), along.max(), _ON_A_CURVE), _UNSEEN * np.ptp(y)
    for _ in range(_MOST_HALVINGS):
        finer = np.interp(np.arange(2 * len(grid) - 1) / 2, np.arange(len(grid)), grid)
        if len(grid) > most or (bands := curve.at(back(finer)[:, None])) is None:
            return None
        drawn, between = bands.estimates[::2], bands.estimates[1::2]
        missed = along[np.abs(np.interp(along, grid, drawn) - y) > room]
        if not missed.size:
            break
        halved = np.abs((drawn[1:] + drawn[:-1]) / 2 - between) > room
        halved[np.clip(grid.searchsorted(missed) - 1, 0, len(halved) - 1)] = True
        grid = np.sort(np.append(grid, finer[1::2][halved]))
    found: Floats = np.clip(back(grid), x.min(), x.max())
    return found


def _line(x: Floats, bands: Bands) -> FittedLine:
    """Without the points at which the formula has no value."""
    known = np.isfinite(bands.estimates)
    intervals = [bands.confidence, bands.prediction]
    if bands.confidence is not None:
        sure = np.isfinite(bands.confidence).all(axis=1)
        if 2 * sure.sum() > known.sum():
            known &= sure
        else:
            intervals = [None, None]
    ends = (None if one is None else list(map(tuple, one[known].tolist())) for one in intervals)
    return FittedLine(x[known].tolist(), bands.estimates[known].tolist(), *ends)


def _eased(x: Floats, lanes: Floats, logarithmic: bool) -> tuple[Floats, Floats]:
    """More points, on cubics that pass through some rows and do not overshoot them."""
    knots, firsts = np.unique(np.log(x) if logarithmic else x, return_index=True)
    if not 3 <= len(knots) < _ON_A_CURVE / 2:
        return x, lanes
    lanes, widths = lanes[firsts], np.diff(knots)[:, None]
    chords = np.diff(lanes, axis=0) / widths
    sizes = np.abs(np.vstack([chords[:1], chords, chords[-1:]]))
    most = 3 * np.minimum(sizes[1:], sizes[:-1])
    tangents = np.clip(np.gradient(lanes, knots, axis=0, edge_order=2), -most, most)
    grid = np.linspace(knots[0], knots[-1], _ON_A_CURVE)
    i = np.minimum(knots.searchsorted(grid, "right"), len(widths)) - 1
    t = (grid - knots[i])[:, None] / widths[i]
    bend = (1 - t) * (tangents[i] - chords[i]) - t * (tangents[i + 1] - chords[i])
    eased = lanes[i] + widths[i] * t * (chords[i] + (1 - t) * bend)
    return np.exp(grid) if logarithmic else grid, eased


class Plotter:
    """The workbook must hold the solution, `values`."""

    def __init__(
        self,
        compiled: Compiled,
        rows: FitRows,
        cells: FitCells,
        labels: Labels,
        grouping: Grouping,
        values: Floats,
        slopes: Floats | None,
    ) -> None:
        self.compiled, self.rows, self.cells, self.labels = compiled, rows, cells, labels
        self.store, self.groups, self.values = cells.store, grouping.groups, values
        self.slopes, self.fitted = slopes, rows.fitted
        self.is_read = grouping.along is not None  # the estimates are made from x
        self.along = self._clock() if grouping.along is None else grouping.along
        self._curves: dict[str, Curve | None] = {}

    @property
    def _has_predictors(self) -> bool:
        return bool(self.cells.inputs) and not self.cells.recurrent

    def _spread(self, group: Group, most: int) -> tuple[Ints, Ints]:
        """Its rows in the order of x, and enough of them to show its shape."""
        rows = group.rows[np.argsort(self.x[group.rows])]
        return rows, rows[_thinned(self.x[rows], self.fitted[rows], most)]

    def _clock(self) -> Ints | None:
        """For estimates that follow from each other: the rising column that their table has."""
        cells, store = self.cells, self.store
        if self._has_predictors or cells.fitted is None:
            return None
        found = np.zeros(len(self.fitted), np.int64)
        for group in self.groups:
            for slots in neighbours(cells, cells.fitted[group.rows]):
                rising = not store.tags[slots].any() and (np.diff(store.numbers[slots]) > 0).all()
                is_data = np.array_equal(store.numbers[slots], self.rows.observed[group.rows])
                if rising and not is_data and slots[-1] not in self.compiled.cone.affected:
                    found[group.rows] = slots
                    break
        return found if found.all() else None

    @cached_property
    def x(self) -> Floats:
        if self.along is not None:
            return self.store.numbers[self.along]
        if self._has_predictors:
            return self.fitted
        x = np.zeros(len(self.fitted))
        for group in self.groups:
            x[group.rows] = np.arange(1, len(group.rows) + 1)
        return x

    @cached_property
    def x_label(self) -> str | None:
        if self.along is None:
            return None if self._has_predictors else "Observation"
        cells, slots = self.cells, self.along[rows := self.groups[0].rows]
        back = rows_back(cells, slots, rows) if self.is_read else 0
        return words.lagged(cells, words.column_name(cells, self.labels, slots), back)

    @cached_property
    def _is_straight(self) -> bool:
        """Whether each group's estimates and their slopes all lie on straight lines."""
        if self.slopes is None or not self.is_read:
            return False
        for rows in (group.rows for group in self.groups):
            x = self.x[rows]
            low, high = x.argmin(), x.argmax()
            if len(set(x[evenly(len(x))].tolist())) < min(3, len(self.values) + 1):
                return False
            shares = (x - x[low]) / (x[high] - x[low])
            for lane in (whole[rows] for whole in (self.fitted, *self.slopes.T)):
                drawn = lane[low] + shares * (lane[high] - lane[low])
                if np.abs(drawn - lane).max() > 1e-9 * np.abs(lane).max():
                    return False
        return True

    def curve(self, group: Group) -> "Curve | None":
        fitted, along = self.cells.fitted, self.along
        if along is None or not self.is_read or self._is_straight:
            return None
        if group.name not in self._curves:
            from sheetsolve.fitting.new_rows import Curve

            inputs = [along[group.rows]]
            if fitted is None:
                found = Curve.of_misses(self.compiled, self.values, self.rows, group.rows, inputs)
            else:
                found = Curve.of(self.compiled, self.values, fitted[group.rows], inputs)
            self._curves[group.name] = found
        return self._curves[group.name]

    def shape(self, subject: str, names: words.Names) -> Shape:
        if self.along is None or self.x_label is None:
            return Shape(subject, self.fitted)
        curves = {one.name: curve for one in self.groups if (curve := self.curve(one))}
        along = names.short(self.x_label)
        return Shape(subject, self.fitted, along, self.x, dict(self.groups), curves)

    def _smooth(
        self, group: Group, logarithmic: bool, uncertainty: Uncertainty | None
    ) -> FittedLine | None:
        if (curve := self.curve(group)) is None:
            return None
        rows = group.rows[self.x[group.rows] > 0] if logarithmic else group.rows
        if not rows.size or not np.ptp(x := self.x[rows]):
            return None
        # A formula that tests x, as for a season, means nothing between the rows.
        tried = x[evenly(len(x), 12)]
        nudges = np.outer(np.minimum(np.abs(tried), np.ptp(x)), [-1e-9, 0, 1e-9])
        near = curve.at((tried[:, None] + nudges).reshape(-1, 1))
        if near is None:
            return None
        jumps = np.ptp(near.estimates.reshape(-1, 3), axis=1)
        if np.count_nonzero(~(jumps <= 1e-4 * np.ptp(self.fitted))) > 1:
            return None
        grid = _refined(
            curve, x, self.fitted[rows], logarithmic, _MOST_ON_CURVES // len(self.groups)
        )
        if grid is None:
            return None
        bands = curve.at(grid[:, None], uncertainty)
        return _line(grid, bands) if bands else None

    def _bands(self, estimates: Floats, slopes: Floats | None, of: Uncertainty | None) -> Bands:
        if slopes is None or of is None:
            return Bands(estimates)
        return Bands.around(estimates, slopes @ of.root.T, of)

    def _whole_column(self, group: Group, uncertainty: Uncertainty | None) -> FittedLine | None:
        """A recurrence at all its steps, of which only some may have an observation."""
        cells, store = self.cells, self.store
        if not cells.recurrent or cells.fitted is None or self.along is None:
            return None
        own, along = (store.keys[slots[group.rows]] for slots in (cells.fitted, self.along))
        if np.ptp(along - own) or np.ptp(lines(own, cells.down)):
            return None
        if len(self.groups) > len(cells.sets):  # the column holds other groups too
            keys = store.keys[(own.min() <= store.keys) & (store.keys <= own.max())]
        else:
            keys = store.keys
        keys = np.sort(keys[lines(keys, cells.down) == lines(own[:1], cells.down)])
        slots, clock = store.index.find(keys), store.index.find(keys + along[0] - own[0])
        sound = (store.tags[slots] == NUMBER) & (store.tags[clock] == NUMBER)
        # Its run ends where the clock stops rising, or a cell is no number.
        goes_on = sound[1:] & sound[:-1] & (np.diff(store.numbers[clock]) > 0)
        runs = np.cumsum(np.append(0, ~goes_on))
        first, last = runs[keys.searchsorted([own.min(), own.max()])]
        if first != last:
            return None
        chosen = np.flatnonzero(runs == first)
        x, y = store.numbers[clock[chosen]], store.numbers[slots[chosen]]
        chosen = chosen[_thinned(x, y, MOST_PLOTTED)]
        slots, slopes = slots[chosen], None
        trace = self.compiled.functions.trace(self.values)
        if uncertainty and trace.graph.exact:
            slopes = trace.slopes.jacobian(trace.graph.cells[slots])
        bands = self._bands(store.numbers[slots], slopes, uncertainty)
        return _line(store.numbers[clock[chosen]], bands)

    def _joined(
        self, group: Group, logarithmic: bool, uncertainty: Uncertainty | None
    ) -> FittedLine:
        """Through the rows' own estimates."""
        _, rows = self._spread(group, MOST_PLOTTED)
        rows = rows[self.x[rows] > 0] if logarithmic else rows
        x, estimates = self.x[rows], self.fitted[rows]
        slopes = None if self.slopes is None else self.slopes[rows]
        if self._is_straight and slopes is not None:
            shares = np.linspace([1, 0], [0, 1], _ON_A_LINE)
            x, estimates, slopes = (shares @ lane[[0, -1]] for lane in (x, estimates, slopes))
        elif self.cells.fitted is None and self.is_read and slopes is not None:
            # No cell holds an estimate, so there is no formula to try between the rows.
            x, lanes = _eased(x, np.column_stack([estimates, slopes]), logarithmic)
            estimates, slopes = lanes[:, 0], lanes[:, 1:]
        return _line(x, self._bands(estimates, slopes, uncertainty))

    def _points(self, group: Group, notable: Ints) -> Ints:
        rows, enough = self._spread(group, MOST_PLOTTED // len(self.groups))
        kept = np.zeros(len(self.x), bool)
        kept[notable] = kept[enough] = True
        return rows[kept[rows]]

    def plot(self, response: str, uncertainty: Uncertainty | None, notable: Ints) -> Plot:
        """The `notable` rows are shown, however many others are left out."""
        shown = [self._points(group, notable) for group in self.groups]
        label, x, sets = self.x_label, self.x, list[PlottedSet]()
        logarithmic = self.is_read and not self._is_straight
        logarithmic = logarithmic and _spans_decades(x[np.concatenate(shown)])
        if logarithmic and x.min() == 0:
            edge = 10.0 ** math.floor(math.log10(x[x > 0].min() / 3))
            x, label = np.where(x > 0, x, edge), f"{label}, with 0 drawn at {figure(edge)}"
        for group, rows in zip(self.groups, shown):
            line = None
            if label is not None:
                line = self._smooth(group, logarithmic, uncertainty)
                line = line or self._whole_column(group, uncertainty)
                line = line or self._joined(group, logarithmic, uncertainty)
            points = x[rows].tolist(), self.rows.observed[rows].tolist()
            sets.append(PlottedSet(group.name, *points, line))
        if label is not None and all(_is_repeat(sets[0].line, one.line) for one in sets[1:]):
            sets[1:] = (one._replace(line=None) for one in sets[1:])
        y_cell = self.cells.addresses(shown[0][:1])[0]
        x_cell = None if self.along is None else str(self.store.address(self.along.max()))
        return Plot(label, response, sets, logarithmic, x_cell if label else y_cell, y_cell)


def _is_repeat(first: FittedLine | None, other: FittedLine | None) -> bool:
    """Replicates stand in columns of their own, but share one curve."""
    if first is None or other is None or len(first.x) != len(other.x):
        return False
    return np.allclose([first.x, first.estimates], [other.x, other.estimates], rtol=1e-9, atol=0)
