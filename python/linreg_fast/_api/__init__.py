"""The facade: signatures, docstrings and options, and one call down."""
