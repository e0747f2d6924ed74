"""The one layer that turns what users hold into columns that a backend can read."""
