"""The layers of confinement, each a thin binding to Linux."""
