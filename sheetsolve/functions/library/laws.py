"""A distribution states its maths once, and from that come its functions and their partials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.functions.declare import Elementwise, elementwise
from sheetsolve.functions.library.special import differenced
from sheetsolve.graph.nodes import Form, Partial

Kernel = Callable[..., Floats]
Drift = Callable[..., Floats | float]
_Result = TypeVar("_Result", bound=Floats | Bools | float)


def either(
    flag: Floats, if_set: Callable[..., _Result], if_not: Callable[..., _Result], *arguments: Floats
) -> _Result | Floats:
    """Only the kernel that is wanted, where the cells agree."""
    if flag.size == 1:
        return (if_set if flag.item() else if_not)(*arguments)
    return np.where(flag, if_set(*arguments), if_not(*arguments))


def _flagged(cumulative: Partial, density: Partial) -> Partial:
    if cumulative is None or density is None:
        return None
    return lambda *arguments: either(arguments[-1], cumulative, density, *arguments[:-1])


def declare_flagged(
    names: str, line: str, cumulative: Elementwise, density: Elementwise
) -> Elementwise:
    """A function whose last argument chooses between two others."""
    return elementwise(
        names,
        f"{line} logical",
        form=cumulative.form,
        partials=list(map(_flagged, cumulative.partials, density.partials)),
    )(lambda *a: either(a[-1], cumulative.kernel, density.kernel, *a[:-1]))


@dataclass(frozen=True)
class Law:
    """Each kernel takes x, or a probability, and then the parameters.

    Degrees of freedom are whole numbers, so they come without slopes.
    """

    line: str  # the parameters
    valid: Callable[..., Bools | bool]  # of the parameters alone
    below: Kernel
    density: Kernel
    # The slopes of the density's logarithm: in x, then in each parameter.
    scores: Sequence[Kernel]
    # For each parameter, how x moves to keep its probability. None where no closed form exists.
    drifts: Sequence[Drift | None] = ()
    supports: Callable[..., Bools] = lambda x, *_: x >= 0

    def _declare(
        self, names: str, kernel: Kernel, allows: Callable[..., Bools], partials: list[Partial]
    ) -> Elementwise:
        def checked(first: Floats, *rest: Floats) -> Floats:
            # As NaN, an argument out of range also ends SciPy's iterations at once.
            return kernel(np.where(allows(first, *rest) & self.valid(*rest), first, np.nan), *rest)

        return elementwise(names, f"number {self.line}", form=Form.SMOOTH, partials=partials)(
            checked
        )

    def tail(self, names: str, kernel: Kernel | None = None, scale: float = 1.0) -> Elementwise:
        """The probability below x, or a kernel that changes `scale` times as fast as that."""

        def moved(drift: Drift) -> Kernel:
            return lambda r, *a: -scale * self.density(*a) * drift(*a)

        kernel = kernel or self.below
        partials: list[Partial] = [lambda r, *a: scale * self.density(*a)]
        partials += [
            moved(d) if d else differenced(kernel, i) for i, d in enumerate(self.drifts, 1)
        ]
        return self._declare(names, kernel, self.supports, partials)

    def inverse(
        self, names: str, kernel: Kernel, scale: float = 1.0, ends: Sequence[int] = ()
    ) -> Elementwise:
        """The inverse of such a tail. Of the probabilities 0 and 1, it takes those in `ends`."""

        def moved(drift: Drift) -> Drift:
            return lambda r, p, *a: drift(r, *a)

        partials: list[Partial] = [lambda r, p, *a: 1 / (scale * self.density(r, *a))]
        partials += [
            moved(d) if d else differenced(kernel, i) for i, d in enumerate(self.drifts, 1)
        ]
        return self._declare(
            names, kernel, lambda p, *_: (p > 0) & (p < 1) | np.isin(p, ends), partials
        )

    def height(self, names: str = "") -> Elementwise:
        """The density."""

        def scaled(score: Kernel) -> Kernel:
            return lambda r, *a: r * score(*a)

        return self._declare(names, self.density, self.supports, list(map(scaled, self.scores)))

    def distribution(self, names: str) -> Elementwise:
        return declare_flagged(names, f"number {self.line}", self.tail(""), self.height())
