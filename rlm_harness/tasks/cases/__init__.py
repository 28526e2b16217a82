"""Conversations with a rubric: from a user's file, or generated."""
