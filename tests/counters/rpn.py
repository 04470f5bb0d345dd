"""A plain interpreter of the real library's formulas, which shares nothing with gpasim's."""

import re


def _divide(a, b):
    return a / b if b else 0.0


_BINARY = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": _divide,
}
_SIGNS = {"sum": "+", "sub": "-", "mul": "*", "div": "/"}
_REDUCTIONS = {"sum": sum, "max": max, "min": min, "avg": lambda v: sum(v) / len(v)}


def interpret(rpn, inputs, card, timestamp_hz):
    """Return the value of a formula in reverse Polish notation for one sample."""
    figures = {
        "ts_freq": timestamp_hz,
        "num_shader_engines": card.shader_engines,
        "num_shader_arrays": card.shader_arrays,
        "num_simds": card.simds,
        "num_cus": card.compute_units,
        "su_clocks_prim": card.clocks_per_primitive,
        "num_prim_pipes": card.primitive_pipes,
        "max_waves": card.simds * card.waves_per_simd,
    }
    stack = []
    for token in rpn.lower().replace(" ", "").split(","):
        if token.isdigit():
            stack.append(inputs[int(token)])
        elif token.startswith("("):
            stack.append(float(token[1:-1]))
        elif token in figures:
            stack.append(float(figures[token]))
        else:
            stack += _apply(token, stack)
    (value,) = stack
    return value


def _apply(token, stack):
    def pop(count):
        assert len(stack) >= count
        values = stack[-count:]
        del stack[-count:]
        return values

    if token in _BINARY:
        return [_BINARY[token](*pop(2))]
    if token == "ifnotzero":
        otherwise, then, condition = pop(3)
        return [then if condition else otherwise]
    name, digits = re.fullmatch(r"([a-z]+)(\d*)", token).groups()
    count = int(digits or 2)
    if name in _REDUCTIONS:
        return [_REDUCTIONS[name](pop(count))]
    if name == "comparemax":
        flags, values = pop(count), pop(count)
        return [max((v for v, flag in zip(values, flags, strict=True) if flag), default=0.0)]
    right = pop(1) * count if name == "scalardiv" else pop(count)
    left = pop(1) * count if name in ("scalarmul", "scalarsub") else pop(count)
    return list(map(_BINARY[_SIGNS[name[-3:]]], left, right))
