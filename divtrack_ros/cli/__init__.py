"""The `divtrack` command."""
