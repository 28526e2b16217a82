"""One module per command. Each defines `command`, and the module gives the command its name."""
