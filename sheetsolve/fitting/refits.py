"""Fitting again on some of the rows: how far the coefficients move, and how well they predict."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.fitting.checks import LEVEL
from sheetsolve.fitting.inference import Regression, significance
from sheetsolve.fitting.observations import FitRows, as_lasso
from sheetsolve.model.compilation import Compiled
from sheetsolve.results.validation import Holdout, Spread, Stability
from sheetsolve.solvers import lasso, least_squares
from sheetsolve.solvers.linear_fit import Factors
from sheetsolve.solvers.problem import Lasso, Limits, Residuals, Stop
from sheetsolve.solvers.trials import Trials

REFITS = 100


class NoRefit(Exception):
    """With the reason."""


def _linear(design: Floats, constants: Floats) -> Residuals:
    return Residuals(lambda x: constants + design @ x, lambda _: design, True)


def _constants(linear: Residuals, count: int) -> Floats:
    """The residuals with every coefficient at 0."""
    if (constants := linear.values(np.zeros(count))) is None:
        raise NoRefit("the sheet gives an error value with every coefficient at 0")
    return constants


class Refits:
    """Each keeps the model's bounds, and its penalty in proportion to the rows that it uses.

    Rows are positions among the data.
    """

    def __init__(self, compiled: Compiled, rows: FitRows, x: Floats, limits: Limits) -> None:
        problem, whole = compiled.problem, compiled.problem.residuals
        self.lasso = as_lasso(compiled)
        if self.lasso:
            whole = _linear(self.lasso.design, -self.lasso.target)
        elif whole is None or problem.constrained or problem.integer.any():
            raise NoRefit(
                "refits need a sum of squares with no constraints other than bounds, and the "
                "compiled engine"
            )
        elif whole.linear:
            whole = _linear(whole.jacobian(0 * x), _constants(whole, len(x)))
        self.whole, self.rows, self.n = whole, rows, len(rows.positions)
        self.problem = replace(problem, start=x)
        self.trials = Trials(self.problem, replace(limits, report=None))
        self.penalty = np.delete(np.arange(len(rows.squares.residuals)), rows.positions)

    def _split(self, count: int) -> tuple[Ints, Ints]:
        if count <= len(self.problem.start) and not self.rows.penalised:
            raise NoRefit(f"{count} rows are too few for {len(self.problem.start)} coefficients")
        order = self.trials.random.permutation(self.n)
        return np.sort(order[:count]), np.sort(order[count:])

    def _part(self, chosen: Ints) -> Residuals:
        kept, whole = np.append(self.rows.positions[chosen], self.penalty), self.whole
        scales = np.ones(len(kept))
        scales[len(chosen) :] = math.sqrt(len(chosen) / self.n)

        def values(z: Floats) -> Floats | None:
            found = whole.values(z)
            return None if found is None else found[kept] * scales

        return Residuals(values, lambda z: whole.jacobian(z)[kept] * scales[:, None], whole.linear)

    def _fit(self, chosen: Ints, dropped: Bools | bool = False) -> Floats:
        """NaN for a coefficient that these rows do not determine, and for all if the fit fails."""
        self.trials.check()
        part, zero = self._part(chosen), np.zeros(len(self.problem.start))
        if self.lasso:
            penalties = self.lasso.penalties * len(chosen) / self.n
            found = lasso.solve(Lasso(part.jacobian(zero), -_constants(part, len(zero)), penalties))
            return zero + np.nan if found is None else found
        lower, upper = (np.where(dropped, 0.0, b) for b in (self.problem.lower, self.problem.upper))
        problem = replace(self.problem, lower=lower, upper=upper)
        if part.linear:
            outcome = least_squares.solve_linear(self.trials, problem, part)
        else:
            outcome = least_squares.solve_nonlinear(self.trials, problem, part, problem.start)
        if outcome.point is None or outcome.stop is Stop.NO_PROGRESS:
            return zero + np.nan
        x, moving = outcome.point.x.copy(), lower < upper
        if moving.any():
            known = Factors.of(
                np.nan_to_num(part.jacobian(x)[:, moving], posinf=0.0, neginf=0.0)
            ).identified
            x[moving] = np.where(known, x[moving], np.nan)
        return x

    def stability(self, keys: Sequence[str]) -> Stability:
        half = self.n // 2
        found = np.array([self._fit(self._split(half)[0]) for _ in range(REFITS)])
        spreads = {}
        for key, column in zip(keys, found.T):
            if len(known := column[~np.isnan(column)]) > 1:
                figures = known.mean(), known.std(ddof=1), known.min(), known.max()
                mean, deviation, least, most = map(float, figures)
                spreads[key] = Spread(mean, deviation, least, most, len(known))
        if not spreads:
            raise NoRefit("half of the rows do not determine the coefficients")
        return Stability(REFITS, half, spreads)

    def _errors(self, x: Floats) -> Floats:
        """Weighted as the fit's RMSE is."""
        found = None if np.isnan(x).any() else self.whole.values(x)
        if found is None:
            raise NoRefit("the training rows do not determine every coefficient")
        positions = self.rows.positions
        return found[positions] * np.sqrt(self.rows.weights / self.rows.squares.weights[positions])

    def _insignificant(self, x: Floats, training: Ints) -> Bools | None:
        """Judged on the training rows alone, so that the held-out rows stay unseen."""
        problem, positions = self.problem, self.rows.positions[training]
        bounded = ((x <= problem.lower) | (x >= problem.upper)).any()
        if not self.whole.linear or self.rows.penalised or bounded:
            return None
        weights = self.rows.weights[training]
        scales = self.rows.signs[training] * np.sqrt(self.rows.squares.weights[positions])
        errors = self._errors(x)[training] / np.sqrt(weights)
        slopes = self.whole.jacobian(x)[positions] / scales[:, None]
        fit = Regression(self.rows.observed[training], errors, weights, slopes, True)
        if not fit.testable:
            return None
        p_values: Floats = significance(x, fit.standard_errors, fit.n - fit.rank, 1 - LEVEL)[1]
        return (p_values > LEVEL) & ~fit.constant & (problem.lower <= 0) & (problem.upper >= 0)

    def holdout(self, keys: Sequence[str], share: float) -> Holdout:
        training, held = self._split(self.n - max(1, round(share * self.n)))

        def rmse(x: Floats, rows: Ints) -> float:
            return math.sqrt(np.mean(self._errors(x)[rows] ** 2))

        x = self._fit(training)
        figures = len(training), len(held), rmse(x, training), rmse(x, held)
        if (weak := self._insignificant(x, training)) is None:
            return Holdout(*figures, None, None)
        without = rmse(self._fit(training, weak), held) if weak.any() else None
        return Holdout(*figures, tuple(keys[i] for i in np.flatnonzero(weak).tolist()), without)
