"""The command line. Modules here import the rest of the package inside functions, to keep `--help` fast."""
