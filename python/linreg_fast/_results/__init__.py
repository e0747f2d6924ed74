"""Immutable results, and the statistics that they compute on first use."""
