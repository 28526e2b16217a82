"""A whole run with scripts for models: no key, no network, and scores that describe no model."""
