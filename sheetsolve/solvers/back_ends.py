"""The back ends, in the order in which they are tried, and the problems that each takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sheetsolve.solvers import least_squares, local, programmes, search
from sheetsolve.solvers.problem import Outcome, Problem, Shape, Stop
from sheetsolve.solvers.trials import Trials

_MOST_ESCAPES = 6  # from one saddle to the next


@dataclass(frozen=True)
class BackEnd:
    name: str
    methods: tuple[str, ...]  # the choices of --method under which it is tried
    takes: Callable[[Problem], bool]
    # It is asked for another outcome only if the evidence of the one before did not hold.
    run: Callable[[Trials, Problem], Iterator[Outcome]]
    last: bool = False  # if it takes the problem, no later one is tried


def _lasso(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    assert problem.lasso
    yield least_squares.solve_lasso(trials, problem.lasso)


def _linear_fit(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    """If the best fit of all happens to meet the constraints, they need no more thought."""
    assert problem.residuals
    yield least_squares.solve_linear(trials, problem, problem.residuals)


def _mixed(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    from sheetsolve.solvers import mixed

    assert problem.programme
    yield from mixed.solve(trials, problem, problem.programme)


def _ruled_out(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    if trials.found_feasible:
        return
    from sheetsolve.solvers import mixed

    assert problem.linear_part
    yield from mixed.ruled_out(trials, problem.linear_part)


def _checked_branching(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    from sheetsolve.solvers import branching

    assert problem.programme
    yield branching.solve_programme(trials, problem, problem.programme)


def _every_point(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    yield search.exhaust(trials, problem)


def _evolutionary(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    yield search.solve(trials, problem, slopes_first=False)


def _has_exact_point(trials: Trials, problem: Problem) -> bool:
    """Whether an exact method for integers found a point, which a search would not better."""
    return problem.has_integers and problem.programme is not None and trials.found_feasible


def _search(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    if not _has_exact_point(trials, problem):
        yield from _surveyed(trials, problem, search.solve(trials, problem))


def _local_branching(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    from sheetsolve.solvers import branching

    if not _has_exact_point(trials, problem):
        yield branching.solve_smooth(trials, problem)
        yield search.solve(trials, problem)


def _fit(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    from sheetsolve.solvers import fits

    assert problem.clues
    yield from _surveyed(trials, problem, fits.solve(trials, problem, problem.clues))


def _local(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    outcome = local.from_many_starts(trials, problem, problem.start)
    if problem.shape is Shape.SMOOTH:
        yield from _surveyed(trials, problem, outcome)
    else:
        yield outcome


def _surveyed(trials: Trials, problem: Problem, outcome: Outcome) -> Iterator[Outcome]:
    """A local method's point with its evidence, going on from any better point that this shows."""
    from sheetsolve.solvers.survey import survey

    for _ in range(_MOST_ESCAPES):
        yield outcome
        point, smooth = outcome.point, problem.shape is Shape.SMOOTH
        # A method that stalled may yet be within reach of Newton's.
        near = outcome.stop is Stop.FINISHED or (smooth and outcome.stop is Stop.NO_PROGRESS)
        if point is None or not point.feasible or not near or problem.has_integers:
            return
        if (found := survey(trials, problem, point, outcome.prices)) is None:
            return
        yield Outcome(Stop.NO_PROGRESS, found.point, outcome.method, found)
        if found.better is None or outcome.stop is not Stop.FINISHED:
            return
        outcome = local.descend(trials, problem, found.better.x)


def _is_linear(problem: Problem) -> bool:
    return problem.programme is not None and problem.programme.hessian is None


def _has_untested_linear_part(problem: Problem) -> bool:
    """Where HiGHS was given the whole problem, it has already tried to rule it out."""
    tested = _is_linear(problem) or (problem.programme is not None and not problem.has_integers)
    return problem.linear_part is not None and not tested


BACK_ENDS = (
    BackEnd(
        "least squares with an L1 penalty",
        methods=("auto",),
        takes=lambda p: p.lasso is not None,
        run=_lasso,
    ),
    BackEnd(
        "linear least squares",
        methods=("auto",),
        takes=lambda p: p.residuals is not None and p.residuals.linear and not p.has_integers,
        run=_linear_fit,
    ),
    BackEnd(
        "linear or quadratic programming",
        methods=("auto", "simplex"),
        takes=lambda p: p.programme is not None and not p.has_integers,
        run=programmes.solve,
    ),
    BackEnd(
        "mixed-integer programming",
        methods=("auto", "simplex"),
        takes=lambda p: _is_linear(p) and p.has_integers,
        run=_mixed,
    ),
    BackEnd(
        "the linear constraints alone",
        methods=("auto", "grg"),
        takes=_has_untested_linear_part,
        run=_ruled_out,
    ),
    BackEnd(
        "branch and bound, with each bound checked",
        methods=("auto", "simplex"),
        takes=lambda p: p.programme is not None and p.has_integers,
        run=_checked_branching,
    ),
    BackEnd(
        "trying every combination",
        methods=("auto", "grg"),
        takes=lambda p: p.has_integers and search.is_small(p),
        run=_every_point,
        last=True,
    ),
    BackEnd(
        "a search among orders",
        methods=("auto", "grg"),
        takes=lambda p: bool(p.permutations),
        run=_search,
        last=True,
    ),
    BackEnd(
        "a fit, from starts at the data's scales",
        methods=("auto",),
        takes=lambda p: p.clues is not None and (p.shape is Shape.SMOOTH or not p.constrained),
        run=_fit,
        last=True,
    ),
    BackEnd(
        "a fit with both kinks and constraints, likewise",
        methods=("auto",),
        takes=lambda p: p.clues is not None and not p.clues.linear.all(),
        run=_fit,
    ),
    BackEnd(
        "slopes where there are any, then a search",
        methods=("auto",),
        takes=lambda p: p.shape is not Shape.SMOOTH,
        run=_search,
        last=True,
    ),
    BackEnd(
        "branch and bound on local minima, then a search",
        methods=("auto", "grg"),
        takes=lambda p: p.has_integers and not p.permutations,
        run=_local_branching,
        last=True,
    ),
    BackEnd(
        "a local method, from many starts",
        methods=("auto", "grg"),
        takes=lambda p: not p.has_integers,
        run=_local,
        last=True,
    ),
    BackEnd(
        "a search with no first descent",
        methods=("evolutionary",),
        takes=lambda p: True,
        run=_evolutionary,
        last=True,
    ),
)
