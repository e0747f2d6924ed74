"""The native backend, or the reason why it did not load."""

import importlib
from typing import Any

native: Any = None
native_failure = ""
try:
    native = importlib.import_module("linreg_fast._linreg_fast_native")
except ImportError as error:
    native_failure = str(error)
