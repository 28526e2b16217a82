"""Grades a response twice: by LongCoT's own rules (`official`), and with their quirks mended (`correct`)."""

from rlm_harness.grading.grader import grade
from rlm_harness.grading.templates import check_gradable

__all__ = ["check_gradable", "grade"]
