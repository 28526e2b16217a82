"""Flags that take several values."""


def items(values: list[str] | None) -> list[str]:
    """A flag may be repeated, or hold a list with commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]
