"""The one error that means "the user's input is at fault"."""


class InputError(ValueError):
    """Bad usage or input. The message is one line that names the cause and the remedy; commands exit with 2."""
