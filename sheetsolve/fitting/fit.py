"""A sum of squares seen as a fit to data: its statistics, its plot and a formula for its RMSE."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.fitting import checks, diagnostics, words
from sheetsolve.fitting.columns import FitCells, fit_cells
from sheetsolve.fitting.estimates import EXACT, estimates, is_free, obstacle
from sheetsolve.fitting.inference import Regression
from sheetsolve.fitting.observations import FitRows, fit_rows, fitted_slopes
from sheetsolve.fitting.refits import NoRefit, Refits
from sheetsolve.fitting.statistics import Statistics, Term
from sheetsolve.graph.nodes import Form
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.labels import Labels
from sheetsolve.model.locate import side_of
from sheetsolve.results.diagnostics import Check, Diagnostics
from sheetsolve.results.fit import Fit, Line, Plot
from sheetsolve.solvers.problem import Limits
from sheetsolve.solvers.trials import Halt

_LARGEST_DESIGN = 100_000_000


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
        self.store, n = compiled.calculator.store, len(rows.observed)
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
        compiled.functions.cone.evaluate(x)
        self.cells: FitCells = fit_cells(compiled, rows)
        heading = self.cells.observed is not None and labels.heading(self.cells.observed)
        self.response = heading or "Observed"

    def _estimated(self) -> tuple[Bools, Regression]:
        """The coefficients that were free to move, and the fit as one of those alone."""
        free = is_free(self.compiled, self.x) & (not self.why)
        none = np.empty((len(self.rows.observed), 0))
        slopes = none if self.slopes is None else self.slopes.T[free].T
        return free, _regression(self.rows, slopes, bool(self.linear and free.all()))

    @cached_property
    def matched(self) -> list[Term] | None:
        if not self.linear or self.slopes is None:
            return None
        return words.matched_terms(self.compiled, self.cells, self.labels, self.slopes)

    def equation(self, terms: Sequence[Term] | None) -> str | None:
        if terms and self.slopes is not None:
            rest = np.abs(self.rows.fitted - self.slopes @ self.x).max()
            size = np.abs(self.rows.observed).max() + (np.abs(self.slopes) @ np.abs(self.x)).max()
            return words.linear_equation(self.response, terms, self.x, bool(rest > 1e-9 * size))
        if self.cells.fitted is None:
            return None
        return words.formula_equation(self.compiled, self.cells.fitted, self.labels, self.response)

    def meanings(self, terms: Sequence[Term] | None, names: Sequence[str]) -> list[str]:
        values = self.x.tolist()
        if terms:
            others = sum(term.change is not None for term in terms) > 1
            return [words.meaning(self.response, *pair, others) for pair in zip(terms, values)]
        if self.slopes is None:
            return []
        slopes = self.slopes.T
        return [words.sensitivity(self.response, *each) for each in zip(names, values, slopes)]

    def notes(self) -> list[str]:
        fit, notes = self.fit, []
        if not fit.centred:
            notes.append(
                "There is no intercept, so R² compares the fit with zero rather than with the mean."
            )
        if fit.testable and not self.linear:
            notes.append(
                "The model is not linear in its coefficients, so its standard errors and checks "
                "are approximate, and SST does not split into SSR and SSE."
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

    def plot(self, along: Ints | None) -> tuple[Plot, Ints]:
        """With the rows that it shows."""
        predictors = self.cells.predictors if along is None else [along]
        label: str | None
        if len(predictors) == 1:
            x, label = self.store.numbers[predictors[0]], self.labels.heading(predictors[0]) or "x"
        elif predictors:
            x, label = self.fit.fitted, None
        else:
            x, label = np.arange(1.0, self.fit.n + 1), "Observation"
        shown = np.argsort(x)[checks.evenly(len(x))]
        lanes = (tuple(lane[shown].tolist()) for lane in (x, self.fit.observed, self.fit.fitted))
        return Plot(label, self.response, *lanes), shown

    def _place(self, row: int) -> str:
        if self.cells.observed is None:
            return f"Observation {row + 1:,}"
        return f"Observation {row + 1:,} ({self.store.address(self.cells.observed[row])})"

    def _term_checks(self, names: list[str], inflation: Floats, p_values: Floats) -> list[Check]:
        found, is_term = [], ~self.fit.constant
        if self.linear and is_term.sum() > 1:
            found.append(checks.collinearity(names, inflation))
        if not np.isnan(p_values[is_term]).all():
            found.append(checks.significant_terms(names, np.where(is_term, p_values, np.nan)))
        if is_term.any():
            found.append(checks.sample_size(self.fit.n, int(is_term.sum())))
        return found

    def diagnostics(
        self, terms: dict[str, str], p_values: Floats, shown: Ints, every_row: bool
    ) -> Diagnostics:
        fit, found = self.fit, []
        keys = [key for key, free in zip(terms, self.free) if free]
        names, rows, vif, correlations = [terms[key] for key in keys], None, {}, {}
        if fit.testable:
            rows, inflation = diagnostics.influence(fit), diagnostics.variance_inflation(fit)
            found = checks.assumptions(fit, rows, self._place)
            found += self._term_checks(names, inflation, p_values[self.free])
            if self.linear:
                vif = {k: v for k, v in zip(keys, inflation.tolist()) if not math.isnan(v)}
                correlations = checks.correlations(fit, names, self.response)
        notable = checks.notable(fit, rows)
        chosen = np.arange(fit.n) if every_row else notable
        slots = self.cells.observed
        cells = [None] * len(chosen) if slots is None else self.store.addresses(slots[chosen])
        return Diagnostics(
            tuple(found),
            vif,
            correlations,
            checks.residuals(fit, rows, chosen, cells),
            checks.against_fitted(fit, np.array(sorted({*shown.tolist(), *notable.tolist()}))),
            checks.against_normal(np.sort(fit.errors)),
        )

    def result(self, cells: list[str], wanted: Statistics) -> Fit:
        fit, terms = self.fit, wanted.terms or self.matched
        keys = [term.name for term in wanted.terms] if wanted.terms else cells
        if terms:
            names = [term.name for term in terms]
        else:
            labels = self.labels.short(self.compiled.model.variables.slots)
            names = [label or cell for label, cell in zip(labels, cells)]
        tested = estimates(
            keys, self.x, self.free, fit.standard_errors, fit.df or 1, wanted.confidence, self.why
        )
        tested["notes"] += tuple(self.notes())
        p_values = np.array(list(tested["p_values"].values()), np.float64)
        plot, shown = self.plot(wanted.along)
        quartiles = np.interp(np.arange(5) * (fit.n - 1) / 4, np.arange(fit.n), np.sort(fit.errors))
        named = dict(zip(keys, names))
        (f, f_p_value), (aic, bic) = fit.f_test, fit.information_criteria
        root = None
        if fit.factors and fit.sigma is not None and fit.rank == len(keys):
            root = fit.factors.root * fit.sigma
        return Fit(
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
            equation=self.equation(terms),
            meanings=dict(zip(keys, self.meanings(terms, names))),
            line=self.line(),
            diagnostics=self.diagnostics(named, p_values, shown, wanted.all_residuals),
            stability=None,
            holdout=None,
            plot=plot,
            covariance_root=root,
        )

    def _range(self, slots: Ints | None) -> str | None:
        text = None if slots is None else side_of(self.compiled.calculator, slots).text
        return None if text is None or "," in text else text

    def _from_objective(self, count: str) -> str | None:
        """If at both of two points the objective is a multiple of the SSE or its root."""
        compiled, squares, objective = (
            self.compiled,
            self.compiled.squares,
            self.compiled.model.objective,
        )
        assert squares and objective
        opening = float(squares.weights @ compiled.first.numbers[squares.residuals] ** 2)
        final = float(self.store.numbers[objective.slots[0]])
        sums = [(float(compiled.opening[0]), opening), (final, self.fit.sse)]
        cell, factor = objective.text, squares.factor
        for power, spelled in ((1, cell), (2, cell + "^2")):
            pairs = ((value**power, factor * sse) for value, sse in sums)
            if all(math.isclose(*pair, rel_tol=1e-9, abs_tol=1e-25) for pair in pairs):
                if math.isclose(factor * self.fit.n, 1):
                    return f"SQRT({cell})" if power == 1 else cell
                return f"SQRT({spelled}{f'/{factor!r}' * (factor != 1)}/{count})"
        return None

    def rmse_formula(self) -> str | None:
        observed, fitted = self._range(self.cells.observed), self._range(self.cells.fitted)
        all_numbers = observed and not self.store.tags[self.cells.observed].any()
        count = f"COUNT({observed})" if all_numbers else str(self.fit.n)
        formula = None if self.rows.penalised else self._from_objective(count)
        if not formula and observed and fitted and not self.rows.weighted:
            return f"SQRT(SUMXMY2({observed},{fitted})/{count})"
        return formula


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
    fit, formula = analysis.result(cells, wanted), analysis.rmse_formula()
    return FitFound(_validated(analysis, fit, wanted, limits), formula)
