"""A sum of squares seen as a fit to data: its statistics, and all that is said of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import NUMBER
from sheetsolve.fitting import checks, diagnostics, meanings, words
from sheetsolve.fitting.columns import FitCells, fit_cells
from sheetsolve.fitting.diagnostics import Influence
from sheetsolve.fitting.estimates import EXACT, estimates, is_free, obstacle
from sheetsolve.fitting.grouping import grouping
from sheetsolve.fitting.inference import Regression
from sheetsolve.fitting.intervals import Uncertainty
from sheetsolve.fitting.observations import FitRows, fit_rows, fitted_slopes
from sheetsolve.fitting.plotting import Plotter
from sheetsolve.fitting.refits import NoRefit, Refits
from sheetsolve.fitting.rmse_formula import rmse_formula
from sheetsolve.fitting.statistics import Statistics, Term
from sheetsolve.graph.nodes import Form
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.labels import Labels
from sheetsolve.results.diagnostics import Check, Diagnostics
from sheetsolve.results.fit import Fit, Line
from sheetsolve.results.plot import Plot
from sheetsolve.solvers.problem import Limits
from sheetsolve.solvers.trials import Halt

_SLOW = 0.02  # nominal seconds
_LARGEST_DESIGN = 100_000_000
_ROUNDING = 0.05  # of the typical residual: the most that an equation's rounding moves an estimate


@dataclass(frozen=True)
class FitFound:
    fit: Fit
    rmse_formula: str | None


def _regression(rows: FitRows, slopes: Floats, linear: bool) -> Regression:
    return Regression(rows.observed, rows.residuals, rows.weights, slopes, linear)


def _is_optimal(fit: Regression) -> bool:
    """Whether what a step could still gain is well inside the coefficients' uncertainty."""
    if not fit.testable or fit.sigma is None:
        return True
    return bool(np.linalg.norm(fit.basis @ fit.errors) < 0.1 * fit.sigma)


class _Analysis:
    def __init__(
        self, compiled: Compiled, rows: FitRows, x: Floats, labels: Labels, why: str, settled: bool
    ) -> None:
        self.compiled, self.rows, self.x, self.labels = compiled, rows, x, labels
        self.settled = settled
        n = len(rows.observed)
        structure = compiled.functions.trace(x).structure
        self.linear = structure.form(rows.squares.residuals) <= Form.LINEAR
        too_large = why == "too large" or n * len(x) > _LARGEST_DESIGN
        self.slopes = None if too_large else fitted_slopes(compiled, rows, x)
        self.why = "too large" if too_large else "penalised" if rows.penalised else why
        if self.slopes is not None and not np.isfinite(self.slopes).all():
            self.slopes, self.why = None, "no slope"
        self.free, self.fit = self._estimated()
        if self.fit.df == 0 or not (settled or _is_optimal(self.fit)):
            self.why = "not optimal" if self.fit.df else "too few rows"
            self.free, self.fit = self._estimated()
        if self.fit.exact and not self.why:
            self.why = EXACT
        self._show_the_solution()
        self.cells: FitCells = fit_cells(compiled, rows)
        self.response = words.response(self.cells, labels)

    @cached_property
    def influence(self) -> Influence | None:
        return diagnostics.influence(self.fit) if self.fit.testable else None

    @cached_property
    def notable(self) -> Ints:
        return checks.notable(self.fit, self.influence)

    def _estimated(self) -> tuple[Bools, Regression]:
        """The coefficients that were free to move, and the fit as one of those alone."""
        free = is_free(self.compiled, self.x) & (not self.why)
        none = np.empty((len(self.rows.observed), 0))
        slopes = none if self.slopes is None else self.slopes.T[free].T
        return free, _regression(self.rows, slopes, bool(self.linear and free.all()))

    def terms(self, given: Sequence[Term] | None) -> tuple[Sequence[Term], Floats]:
        """Those of a plain linear fit, if it is one, and the coefficients as they multiply them."""
        if given or not self.linear or self.slopes is None:
            return given or (), self.x
        found = words.matched_terms(self.cells, self.labels, self.slopes)
        return (found[0], self.x * found[1]) if found else ((), self.x)

    def rounded(self, values: Floats) -> list[float]:
        """The coefficients, with the digits that an equation needs to give the estimates."""
        rooms, roots = np.full(len(values), np.inf), np.sqrt(self.rows.weights)
        if self.slopes is not None:
            # An exact fit has no residuals to go by.
            typical = np.linalg.norm(roots * self.rows.residuals) / math.sqrt(len(roots))
            room = max(_ROUNDING * typical, 1e-6 * np.ptp(roots * self.rows.fitted)) / len(values)
            steepest = np.array([np.abs(roots * lane).max() for lane in self.slopes.T])
            np.divide(room, steepest, out=rooms, where=steepest * room > 0)
        return list(map(words.rounded, values.tolist(), rooms.tolist()))

    def linear_equation(self, terms: Sequence[Term], values: Floats) -> str | None:
        if self.slopes is None:
            return None
        rest = np.abs(self.rows.fitted - self.slopes @ self.x).max()
        size = np.abs(self.rows.observed).max() + (np.abs(self.slopes) @ np.abs(self.x)).max()
        offset = bool(rest > 1e-9 * size)
        return words.linear_equation(self.response, terms, self.rounded(values), offset)

    def _show_the_solution(self) -> None:
        """The workbook holds whatever point was tried last."""
        cone = self.compiled.functions.cone
        if self.compiled.functions.other or not np.array_equal(
            cone.store.numbers[cone.inputs], self.x
        ):
            cone.evaluate(self.x)

    def _estimates_with(self, i: int, value: float) -> Floats:
        """With another value for one coefficient, which is left in the workbook."""
        # Where a recalculation is slow, a smooth fit's slopes stand in for it.
        slow = self.compiled.functions.effort > _SLOW and self.compiled.form <= Form.SMOOTH
        if (self.linear or slow) and self.slopes is not None:
            return np.asarray(self.rows.fitted + (value - self.x[i]) * self.slopes[:, i])
        x, store = self.x.copy(), self.cells.store
        x[i] = value
        if (slots := self.cells.fitted) is not None:
            self.compiled.functions.cone.evaluate(x)
            return np.where(store.tags[slots] == NUMBER, store.numbers[slots], np.nan)
        rows = fit_rows(self.compiled, x)
        if rows and np.array_equal(rows.observed, self.rows.observed):
            return rows.fitted
        return np.full(len(self.rows.observed), np.nan)

    def described(self, fit: Fit, terms: Sequence[Term], values: Floats, along: Ints | None) -> Fit:
        """With its equation, its meanings and its plot."""
        compiled, rows, cells, labels = self.compiled, self.rows, self.cells, self.labels
        groups = grouping(compiled, cells, labels, self.linear, along)
        plotter = Plotter(compiled, rows, cells, labels, groups, self.x, self.slopes)
        subject, names, sentences = words.subject(self.response), list(fit.terms.values()), []
        loose = [fit.reasons.get(key) == "undetermined" for key in fit.terms]
        if terms:
            equation, named = self.linear_equation(terms, values), None
            sentences = meanings.of_terms(subject, terms, values, loose)
        else:
            from sheetsolve.fitting.equation import formula_equations
            from sheetsolve.fitting.pieces import where

            short = words.Names([self.response, plotter.x_label or "", *names])
            x = None if plotter.along is None else plotter.x
            place = partial(where, cells, groups.groups, short.short(plotter.x_label or ""), x)
            shown = names, self.rounded(self.x)
            found = formula_equations(compiled, rows, cells, labels, short, shown, place)
            named, equation = found or (None, None)
            if self.slopes is not None:
                shape = plotter.shape(short.short(subject), short)
                bare = list(map(short.short, names))
                sentences = meanings.of_curve(
                    shape, bare, self.x, self.slopes, loose, self._estimates_with
                )
                self._show_the_solution()
        return replace(
            fit,
            equation=equation,
            named_equation=named,
            meanings={key: text for key, text in zip(fit.terms, sentences) if text},
            plot=plotter.plot(self.response, Uncertainty.of(fit), self.notable),
        )

    def notes(self) -> list[str]:
        fit, notes = self.fit, []
        if not fit.centred:
            notes.append(
                "There is no intercept, so R² compares the fit with zero rather than with the mean."
            )
        if fit.testable and not self.linear:
            notes.append(
                "The model is not linear in its coefficients, so its standard errors and checks "
                "are approximate."
            )
        return notes

    def why_missing(self) -> str:
        if self.why or not self.free.all():
            return self.why or "on a bound"
        if not self.linear:
            return "not linear"
        if self.fit.ssr is None:
            return "fixed offset" if self.settled else "not optimal"
        return "no predictor" if self.fit.f_test[0] is None else ""

    def line(self) -> Line | None:
        fit = self.fit
        if fit.ssr is None or fit.constant.tolist().count(False) != 1 or fit.rank != 2:
            return None
        pair = np.vstack([fit.slopes.T[~fit.constant], fit.observed]).T
        ss_x, ss_xy = diagnostics.cross_products(fit, pair)[0].tolist()
        x_mean, y_mean = fit.mean(pair).tolist()
        return Line(x_mean, y_mean, ss_xy, ss_x, ss_xy / ss_x, y_mean - ss_xy / ss_x * x_mean)

    def _place(self, row: int) -> str:
        (cell,) = self.cells.addresses(np.array([row]))
        return f"Observation {row + 1:,}" + (f" ({cell})" if cell else "")

    def _term_checks(self, names: list[str], rows: Influence, inflation: Floats) -> list[Check]:
        found, is_term = [], ~self.fit.constant
        if self.linear and is_term.sum() > 1:
            found.append(checks.collinearity(names, inflation))
        if is_term.any():
            found.append(checks.sample_size(self.fit, rows, int(is_term.sum())))
        return found

    def diagnostics(self, terms: dict[str, str], every_row: bool) -> Diagnostics:
        fit, rows, found = self.fit, self.influence, []
        keys = [key for key, free in zip(terms, self.free) if free]
        names, vif, correlations = [terms[key] for key in keys], {}, {}
        if rows:
            inflation = diagnostics.variance_inflation(fit)
            found = checks.assumptions(fit, rows, self._place)
            found += self._term_checks(names, rows, inflation)
            if self.linear:
                vif = {k: v for k, v in zip(keys, inflation.tolist()) if not math.isnan(v)}
                correlations = checks.correlations(fit, names, self.response)
        chosen = np.arange(fit.n) if every_row else self.notable
        shown = {*np.argsort(fit.fitted)[checks.evenly(fit.n)].tolist(), *self.notable.tolist()}
        return Diagnostics(
            tuple(found),
            vif,
            correlations,
            checks.residuals(fit, rows, chosen, self.cells.addresses(chosen)),
            checks.against_fitted(fit, np.array(sorted(shown))),
            checks.against_normal(np.sort(fit.errors)),
            tuple(compress(keys, ~fit.constant)) if rows else (),
        )

    def result(self, cells: list[str], wanted: Statistics) -> Fit:
        fit, (terms, values) = self.fit, self.terms(wanted.terms)
        keys = [term.name for term in wanted.terms] if wanted.terms else cells
        if terms:
            names = [term.name for term in terms]
        else:
            labels = self.labels.short(self.compiled.model.variables.slots)
            names = [label or cell.rpartition("!")[2] for label, cell in zip(labels, cells)]
            names = names if len(set(names)) == len(names) else cells
        tested = estimates(
            keys,
            self.x,
            self.free,
            fit.standard_errors,
            fit.df or 1,
            wanted.confidence,
            self.why,
            names,
        )
        tested["notes"] += tuple(self.notes())
        quartiles = np.interp(np.arange(5) * (fit.n - 1) / 4, np.arange(fit.n), np.sort(fit.errors))
        named = dict(zip(keys, names))
        (f, f_p_value), (aic, bic) = fit.f_test, fit.information_criteria
        root = None
        if fit.factors and fit.sigma is not None and fit.rank == self.free.sum():
            root = np.zeros((fit.rank, len(keys)))
            root[:, self.free] = fit.factors.root * fit.sigma
        found = Fit(
            **tested,
            n=fit.n,
            sse=fit.sse,
            rmse=math.sqrt(fit.sse / fit.n),
            r_squared=fit.r_squared,
            adjusted_r_squared=fit.adjusted_r_squared,
            f_statistic=f,
            f_p_value=f_p_value,
            standard_error_of_estimate=fit.sigma,
            ssr=fit.ssr,
            sst=fit.sst,
            df_regression=None if fit.ssr is None else fit.rank - fit.centred,
            df_residual=fit.df,
            df_total=fit.n - fit.centred,
            aic=aic,
            bic=bic,
            residual_quartiles=tuple(quartiles.tolist()),
            weighted=self.rows.weighted,
            why_missing=self.why_missing(),
            response=self.response,
            terms=named,
            equation=None,
            meanings={},
            line=self.line(),
            diagnostics=self.diagnostics(named, wanted.all_residuals),
            stability=None,
            holdout=None,
            plot=Plot(),
            covariance_root=root,
        )
        return self.described(checks.with_significance(found), terms, values, wanted.along)


def _validated(analysis: _Analysis, fit: Fit, wanted: Statistics, limits: Limits) -> Fit:
    keys = list(fit.coefficients)
    for name, asked in (("hold-out", wanted.holdout), ("stability", wanted.stability)):
        if not asked:
            continue
        try:
            refits = Refits(analysis.compiled, analysis.rows, analysis.x, limits)
            if name == "stability":
                fit = replace(fit, stability=refits.stability(keys))
            else:
                fit = replace(fit, holdout=refits.holdout(keys, asked))
        except (NoRefit, Halt) as reason:
            why = "the time limit was reached" if isinstance(reason, Halt) else reason
            fit = replace(fit, notes=(*fit.notes, f"There are no {name} figures: {why}."))
    return fit


def describe(
    compiled: Compiled,
    x: Floats,
    cells: list[str],
    labels: Labels,
    held: bool,
    settled: bool,
    wanted: Statistics,
    limits: Limits,
) -> FitFound | None:
    """`held`: a constraint other than a bound is binding. `settled`: x is known to be optimal."""
    if (rows := fit_rows(compiled, x)) is None:
        return None
    analysis = _Analysis(compiled, rows, x, labels, obstacle(compiled, held), settled)
    formula = rmse_formula(compiled, rows, analysis.cells, analysis.fit.sse)
    fit = analysis.result(cells, wanted)
    return FitFound(_validated(analysis, fit, wanted, limits), formula)
