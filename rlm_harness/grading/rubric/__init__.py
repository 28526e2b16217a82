"""Grades a conversation by its rubric, with a panel of judge models."""

from rlm_harness.grading.rubric.panel import JudgeFailed, Judges, scorecard
from rlm_harness.grading.rubric.request import Request

__all__ = ["JudgeFailed", "Judges", "Request", "scorecard"]
