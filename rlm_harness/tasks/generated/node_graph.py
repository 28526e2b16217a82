"""Math: evaluate a graph of small calculations, listed out of order."""

import math

from rlm_harness.tasks.generated.draw import Draw

PROMPT = """\
Each node below is an integer, defined by a small calculation that may use other nodes. The nodes are listed in no \
particular order, and none depends on itself. "x mod {modulus}" is the remainder from 0 to {largest}, also when x is \
negative.

Nodes ({count}):
{nodes}

Find the value of {target}. End your reply with one line of this form:
solution = <integer>"""

_MODULUS = 997
_FACTORS = (-5, -4, -3, -2, 2, 3, 4, 5, 6, 7, 8, 9)


def write(draw: Draw, horizon: int) -> tuple[str, str]:
    names = [f"N{number}" for number in draw.shuffled(range(1, horizon + 1))]
    values: list[int] = []
    lines = []
    for name, inputs in zip(names, _wire(draw, horizon), strict=True):
        text, value = _constant(draw)
        if not inputs:
            factor, addend = draw.between(11, 29), draw.between(100, 900)
            text, value = f"{factor} * {text} + {addend}", factor * value + addend
        for source, factor in inputs.items():
            text += f" {'+' if factor > 0 else '-'} {abs(factor)} * {names[source]}"
            value += factor * values[source]
        values.append(value % _MODULUS)
        lines.append(f"{name} = ({text}) mod {_MODULUS}")
    nodes = "\n".join(draw.shuffled(lines))
    prompt = PROMPT.format(modulus=_MODULUS, largest=_MODULUS - 1, count=horizon, nodes=nodes, target=names[-1])
    return prompt, str(values[-1])


def _wire(draw: Draw, count: int) -> list[dict[int, int]]:
    """For each node, the earlier nodes that it uses and their factors.

    `influence` is how far the last node moves when a node is off by one. The modulus is prime, so while that is not
    zero, any error in the node changes the answer.
    """
    inputs: list[dict[int, int]] = [{} for _ in range(count)]
    influence = {count - 1: 1}
    for node in reversed(range(count - 1)):
        near = [user for user in range(node + 1, min(node + 4, count)) if len(inputs[user]) < 2]
        far = [user for user in range(node + 1, min(node + 13, count)) if len(inputs[user]) < 3]
        users = sorted({draw.choice(near), draw.choice(far)})
        while not influence.get(node):
            for user in users:
                inputs[user][node] = draw.choice(_FACTORS)
            influence[node] = sum(inputs[user][node] * influence[user] for user in users) % _MODULUS
    return inputs


def _constant(draw: Draw) -> tuple[str, int]:
    small, other, scale, plain = draw.between(4, 15), draw.between(4, 15), draw.between(2, 9), draw.between(10, 99)
    return draw.choice(
        (
            (f"{plain}", plain),
            (f"{small}^2", small**2),
            (f"gcd({small * scale}, {other * scale})", math.gcd(small, other) * scale),
            (f"lcm({small}, {other})", math.lcm(small, other)),
            (f"binomial({small}, 2)", math.comb(small, 2)),
        )
    )
