"""The thresholds that several solvers share. One that a single method needs stays beside it."""

import numpy as np

EPSILON = float(np.finfo(float).eps)
# Stand-ins for 0 and infinity, where a division, a logarithm or a comparison must stay finite.
TINY = 1e-300
VAST = 1e300

# What rounding may leave in a result, as a share of the terms that were added up in it.
FORMULA_NOISE = 1e-15  # after the few operations of one value or slope
ALGEBRA_NOISE = 1e-13  # after a long sum or a factorisation
DATA_NOISE = 1e-12  # from the sheet's own numbers, which are often results themselves
HIGHS_NOISE = 1e-9  # HiGHS comes no nearer than this to a limit, or to 0

# A difference between two objectives, as a share of one of them.
LEAST_PROGRESS = 1e-9  # a search that gains less has stalled
TIE = 1e-7  # a later start must gain more, so that rounding never picks the answer
SAME_MINIMUM = 1e-6  # two descents to one minimum end no further apart
VANISHED = 1e-18  # of the objective at the start. Near 0, any smaller difference is rounding.

# A distance, as a share of a variable's size, or of what a row changes by over those sizes.
NO_MOVE = 1e-11  # it changes no digit that a user sees
AS_ZERO = 1e-9  # a value this small says nothing of the variable's size
ON_A_LIMIT = 1e-7  # a local method ends this near to a limit that holds it
NEAR_THE_BOTTOM = 1e-6  # a point this near to where the slopes balance is taken to be there
LEAST_SIZE = 1e-3  # of an earlier size. It lets a variable that passes through 0 keep a scale.

# A row broken by no more than this gains nothing from the tolerance on constraints.
EXACTLY_MET = 1e-12

# Curvatures, on a Hessian with a unit diagonal.
FLAT = 1e-4  # less may be the error of a difference of slopes
UNMEASURED = 1e-9  # less is none at all

# Added to the diagonal of scaled equations, it keeps them solvable where limits repeat.
REGULARISING = 1e-13
