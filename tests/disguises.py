"""Small random models whose answer is found by enumeration, and ways to restate them that leave it.

A model has variables x in a box, rows A·x <= b, and an objective of one of several kinds. The
sheet holds x times a unit in row 1, and x itself in row 2.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from models import solved
from sheets import value

LETTERS = "ABCDEF"
KINDS = ["linear", "mixed", "whole", "kinked", "quadratic", "whole quadratic", "fit", "smooth"]
KINDS += ["stepped"]
DISGUISES = ["constant", "variable", "row", "objective", "slack", "absolute", "square", "unmet"]
DISGUISES += ["no limit", "multiplier", "complement"]


def _least(hessian, cost, matrix, limits):
    """Of a convex quadratic: the best of the points where some rows bind and the slopes balance."""
    count, best = len(cost), np.inf
    sizes = range(count + 1) if hessian.any() else [count]
    for rows in itertools.chain(*(itertools.combinations(range(len(limits)), k) for k in sizes)):
        normals = matrix[list(rows)]
        system = np.block([[hessian, normals.T], [normals, np.zeros((len(rows), len(rows)))]])
        if abs(np.linalg.det(system)) > 1e-9:
            x = np.linalg.solve(system, np.r_[-cost, limits[list(rows)]])[:count]
            if (matrix @ x <= limits + 1e-9).all():
                best = min(best, cost @ x + x @ hessian @ x / 2)
    return best


@dataclass
class Model:
    kind: str
    random: np.random.Generator

    def __post_init__(self):
        random, kind = self.random, self.kind
        count = self.count = int(random.integers(2, 5))
        self.top = random.integers(2, 6, count).astype(float)
        self.matrix = random.integers(-4, 7, (0 if kind == "fit" else 3, count)).astype(float)
        self.limits = np.round(self.matrix @ (self.top * random.random(count))) + random.integers(
            -2, 4, len(self.matrix)
        )
        self.cost = random.uniform(-3, 3, count).round(2)
        self.centre = (self.top * random.uniform(-0.3, 1.3, count)).round(2)
        whole = {"mixed": count // 2, "whole": count, "whole quadratic": count, "stepped": count}
        self.whole = np.arange(count) < whole.get(kind, 0)

    def linear(self, weights):
        return "(" + "+".join(f"{w!r}*{c}2" for w, c in zip(weights.tolist(), LETTERS)) + ")"

    @property
    def formula(self):
        gaps = [f"({c}2-{centre})" for c, centre in zip(LETTERS, self.centre)]
        squares = "+".join(f"{gap}^2" for gap in gaps) + f"+({'+'.join(gaps)})^2"
        return {
            "kinked": f"{self.linear(self.cost)}+2*ABS{gaps[0]}",
            "quadratic": f"{self.linear(self.cost)}+{squares}",
            "whole quadratic": f"{self.linear(self.cost)}+{squares}",
            "fit": squares,
            # A rising function of a convex one, so its one local minimum is known.
            "smooth": f"ASINH(({self.linear(self.cost)}+{squares})/50)*50",
            "stepped": f"{self.linear(self.cost)}+IF(A2>1,-2.5,0)+MOD(B2,2)",
        }.get(self.kind, self.linear(self.cost))

    @property
    def best(self):
        """Infinite if there is no feasible point."""
        count, kind, identity = self.count, self.kind, np.eye(self.count)
        hessian, cost, offset = np.zeros((count, count)), self.cost * (kind != "fit"), 0.0
        if kind in ("quadratic", "whole quadratic", "fit", "smooth"):
            hessian = 2 * (identity + 1)
            cost, offset = cost - hessian @ self.centre, self.centre @ hessian @ self.centre / 2
        matrix = np.vstack([self.matrix, identity, -identity])
        limits = np.r_[self.limits, self.top, np.zeros(count)]
        if kind == "kinked":
            return min(
                _least(
                    hessian,
                    cost + 2 * side * identity[0],
                    np.vstack([matrix, -side * identity[0]]),
                    np.r_[limits, -side * self.centre[0]],
                )
                - 2 * side * self.centre[0]
                for side in (1, -1)
            )
        values, free = [], ~self.whole
        for held in itertools.product(*(range(int(top) + 1) for top in self.top[self.whole])):
            x = np.r_[held, np.zeros(free.sum())]
            value, room = cost @ x + x @ hessian @ x / 2 + offset, limits - matrix @ x
            if kind == "stepped":
                value += -2.5 * (x[0] > 1) + x[1] % 2
            if free.any():
                value += _least(hessian[free][:, free], cost[free], matrix[:, free], room)
            values.append(value if free.any() or (room >= 0).all() else np.inf)
        return np.arcsinh(min(values) / 50) * 50 if kind == "smooth" else min(values)

    def solve(self, disguises=(), **options):
        """The result, and the undisguised objective at its point."""
        random, count, last = self.random, self.count, LETTERS[self.count - 1]

        def power(name, least, most):
            return 10.0 ** int(random.integers(least, most + 1)) if name in disguises else 1.0

        units = [1.0 if whole else power("variable", -7, 7) for whole in self.whole]
        cells = {"A1": [[0] * count], "A2": [[f"={c}1/{u!r}" for c, u in zip(LETTERS, units)]]}
        cells |= {"A3": [(self.top * units).tolist()], "H1": "=" + self.formula}
        by, rules, total = [f"A1:{last}1"], [f"A1:{last}1>=0", f"A1:{last}1<=A3:{last}3"], "H1"
        rules += [f"{c}1 integer" for c, whole in zip(LETTERS, self.whole) if whole]
        for i, (row, limit) in enumerate(zip(self.matrix, self.limits.tolist()), 4):
            unit, left = power("row", -7, 7), self.linear(row)
            feasible = np.isfinite(self.best)
            # Each penalty is one that the best point does not pay.
            if i == 4 and feasible and "slack" in disguises:
                cells["J1"], left, total = 0, f"({left}-J1)", f"{total}+{power('slack', 6, 14)}*J1"
                by, rules = [*by, "J1"], [*rules, "J1>=0"]
            if i == 5 and feasible and "absolute" in disguises:
                total += f"+{power('absolute', 6, 12)}*MAX({left}-{limit},0)"
                continue
            cells[f"A{i}"] = [[f"={left}*{unit!r}", limit * unit]]
            rules.append(f"A{i}<=B{i}")
        if "square" in disguises:
            cells["J2"], by = 0, [*by, "J2"]
            total += f"+{power('square', 6, 12)}*(J2-A2-1)^2"
        if "unmet" in disguises:
            cells["J3"], by, rules = 0, [*by, "J3"], [*rules, "J3+A2<=9"]
            total += f"+{power('unmet', 6, 12)}*(9-A2-J3)"
        if "no limit" in disguises:
            rules.append(f"A2+B2<={power('no limit', 9, 30)}")
        if "multiplier" in disguises:
            # Switching on costs nothing, and must not change what is possible.
            cells["J4"], by = 0, [*by, "J4"]
            rules += ["J4 binary", f"{last}2<={power('multiplier', 6, 14)}*J4"]
        if "complement" in disguises:
            cells["J5"], by = 0, [*by, "J5"]
            rules += ["J5 binary", f"{last}2+0.7<=0.7+{power('complement', 6, 15)}*(1-J5)"]
        constant = power("constant", 3, 12) if "constant" in disguises else 0
        sign = int(random.choice([-1, 1]))
        cells["H2"] = f"={sign * power('objective', -8, 8)!r}*({constant}+{total})"
        goal = {"minimize" if sign > 0 else "maximize": "H2"}
        self.stated = cells, goal | {"by": ",".join(by), "subject_to": rules}
        result = solved(cells, **self.stated[1], **options)
        if result.objective is None:
            return result, np.inf
        point = {cell.partition("!")[2]: x for cell, x in result.variables.items()}
        return result, value("H1", cells | point)
