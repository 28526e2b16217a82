"""Computer science: trace a Python program.

Every statement changes the variables and can be undone, so one wrong or skipped step always changes the output.
"""

from rlm_harness.tasks.generated.draw import Draw

PROMPT = """\
Trace this Python program. Every variable stays between 0 and 99: in Python, `x % 100` is never negative.

```python
a, b, c, d = {start}
{statements}
print(a * 1000000 + b * 10000 + c * 100 + d)
```

Give the integer that it prints. End your reply with one line of this form:
solution = <integer>"""


def write(draw: Draw, horizon: int) -> tuple[str, str]:
    values = {name: draw.between(10, 99) for name in "abcd"}
    start = ", ".join(map(str, values.values()))
    statements: list[str] = []
    while len(statements) < horizon:
        statement, assigned = _statement(draw, values)
        if values | assigned != values:
            statements.append(statement)
            values |= assigned
    output = sum(value * 100**place for place, value in enumerate(reversed(values.values())))
    return PROMPT.format(start=start, statements="\n".join(statements)), str(output)


def _statement(draw: Draw, values: dict[str, int]) -> tuple[str, dict[str, int]]:
    """A statement, and what it assigns."""
    w, x, y, z = draw.shuffled(values)
    old, first, second, third = values[w], values[x], values[y], values[z]
    # A factor that shares no divisor with 100 loses nothing of the old value.
    factor, constant = draw.choice((3, 7, 9)), draw.between(1, 99)
    expression, value, carried = draw.choice(
        (
            (f"{w} + {x} + {constant}", old + first + constant, False),
            (f"{factor} * {w} - {x}", factor * old - first, False),
            (f"{w} + ({x} if {y} < {z} else {constant})", old + (first if second < third else constant), False),
            (f"{w} - ({x} if {y} % 2 == 0 else {z})", old - (first if second % 2 == 0 else third), False),
            (f"{w} + max({x}, {y}) // {factor}", old + max(first, second) // factor, False),
            (f"{w} + {y}", old + second, True),
        )
    )
    if carried:
        return f"{w}, {x} = {x}, ({expression}) % 100", {w: first, x: value % 100}
    return f"{w} = ({expression}) % 100", {w: value % 100}
