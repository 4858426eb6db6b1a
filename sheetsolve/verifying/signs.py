"""-x^2, which Excel reads as (-x)^2. The syntax tree has no brackets, so this reads tokens."""

from collections.abc import Sequence

from sheetsolve.formula.tokens import Token
from sheetsolve.verifying.audit import Audit

_MINUS, _POWER, _OPEN, _CLOSE = (("operator", symbol) for symbol in "-^()")


def check(audit: Audit) -> None:
    if not audit.formula_cells.size or not audit.applies("negated-power"):
        return
    for block in audit.blocks:
        if block.template and {"negate", "^"} <= block.calls:
            tokens = [token for token in block.template.tokens if token[0] != "space"]
            if any(_negates_base(tokens, i) for i, token in enumerate(tokens) if token == _MINUS):
                slots = audit.store.reading_order(block.slots)
                audit.report(
                    "negated-power",
                    slots,
                    f"In {audit.formula(slots[0])}, Excel applies the minus sign before the power: "
                    "-x^2 is (-x)^2, which is never negative.",
                    "Write -(x^2) if the power comes first, or (-x)^2 to show that it does not.",
                )


def _negates_base(tokens: Sequence[Token], minus: int) -> bool:
    before = tokens[minus - 1] if minus else _OPEN
    if before[0] not in ("operator", "function") or before[1] in (")", "%", "}", "^"):
        return False
    end, depth = minus + 1, 0
    for kind, text in tokens[minus + 1 :]:
        depth += (kind == "function" or text == "(") - (text == ")")
        end += 1
        if depth <= 0 and kind != "sheet":
            break
    if tokens[end : end + 1] != [_POWER] or tokens[minus + 1] == ("number", "1"):
        return False  # -1^n is the usual way to alternate signs
    kind, exponent = tokens[end + 1]
    return kind != "number" or float(str(exponent)) % 2 != 1
