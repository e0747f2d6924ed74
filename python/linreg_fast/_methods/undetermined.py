"""The one warning for many fits of which none is fully determined."""

from __future__ import annotations

import contextvars

import numpy as np

from .._core.errors import RankWarning, warn
from .._core.types import Names, Solution
from .many import UNDETERMINED, are_determined
from .targets import listed

# True while the fits are only a chunk of the caller's, whose others may well be determined.
in_chunks = contextvars.ContextVar("in_chunks", default=False)

_SAMPLED_FITS = 1000


def _cause(fits: Solution, min_obs: int, names: Names | None) -> str:
    most, p = int(fits.n_obs.max()), fits.rank
    if most < min_obs:
        needed = f"min_obs is {min_obs}, but " * (min_obs > 1)
        return f"{needed}the most rows in any fit are {most}"
    if most < p + fits.has_intercept:
        return f"each has {p + fits.has_intercept} parameters, but at most {most} row(s)"
    steps = fits.step.reshape(-1)
    sample = np.arange(0, len(steps), 1 + len(steps) // _SAMPLED_FITS)
    if not (sample := sample[steps[sample] > 0]).size:
        sample = np.flatnonzero(steps)[:_SAMPLED_FITS]
    unknown = np.isnan(fits.coef.reshape(-1, p)[sample])
    always = unknown.all(axis=0)
    columns = np.flatnonzero(always if always.any() else unknown.any(axis=0))
    return f"column(s) {listed(columns, names)} are constant or dependent"


def warn_if_none_determined(fits: Solution, min_obs: int, names: Names | None) -> None:
    steps = fits.step
    if not steps.size or steps.item(-1) not in UNDETERMINED or in_chunks.get():
        return
    if not are_determined(fits).any():
        warn(
            f"no fit is fully determined: {_cause(fits, min_obs, names)}; what the data leave "
            "open is NaN",
            RankWarning,
        )
