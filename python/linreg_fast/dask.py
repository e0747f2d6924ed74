"""Fits of Dask arrays and data frames: each partition sends a summary, never its rows."""

from ._api.partitions import accumulate

__all__ = ["accumulate"]
accumulate.__module__ = __name__
