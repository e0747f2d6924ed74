"""Fast linear least squares that returns the exact solution of the data it is given."""

from . import _migration  # noqa: F401
from ._api.accumulator import Accumulator
from ._api.config import show_config
from ._api.descent import gradient_descent, mse, mse_gradient
from ._api.line import fit_line
from ._api.many import ols_batch, ols_grouped, ols_rolling
from ._api.polynomial import polyfit
from ._api.single import ols, ridge, ridge_cv
from ._core.errors import ConvergenceWarning, DivergenceError, RankWarning
from ._data.clusters import HAC, Cluster
from ._results.descent import DescentFit, History
from ._results.effects import Effect, EffectsFit
from ._results.line import LineFit
from ._results.many import Fits
from ._results.polynomial import PolynomialFit, PolynomialFits
from ._results.ridge_cv import RidgeCVFit
from ._results.single import Fit, WaldTest
from ._version import __version__

__all__ = [
    "HAC",
    "Accumulator",
    "Cluster",
    "ConvergenceWarning",
    "DescentFit",
    "DivergenceError",
    "Effect",
    "EffectsFit",
    "Fit",
    "Fits",
    "History",
    "LineFit",
    "PolynomialFit",
    "PolynomialFits",
    "RankWarning",
    "RidgeCVFit",
    "WaldTest",
    "__version__",
    "fit_line",
    "gradient_descent",
    "mse",
    "mse_gradient",
    "ols",
    "ols_batch",
    "ols_grouped",
    "ols_rolling",
    "polyfit",
    "ridge",
    "ridge_cv",
    "show_config",
]

# So that pickles hold these names, and not the private modules behind them.
for _name in set(__all__) - {"__version__"}:
    globals()[_name].__module__ = __name__
