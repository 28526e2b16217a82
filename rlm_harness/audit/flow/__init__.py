"""Follows the question's data through an episode's code without running it, and lists the operations on it."""
