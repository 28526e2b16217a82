"""The no-tools baseline and the RLM, each of which turns a question into an `Episode`."""
