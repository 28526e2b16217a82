"""One verifier for each kind of answer. `templates.py` says which template has which."""
