"""Fast linear least squares that returns the exact solution of the data it is given."""

from ._accumulator import Accumulator
from ._config import show_config
from ._covariance import HAC, Cluster
from ._descent import gradient_descent
from ._errors import ConvergenceWarning, DivergenceError, RankWarning
from ._fit import ols, ridge
from ._line import fit_line
from ._loss import mse, mse_gradient
from ._many import ols_batch, ols_grouped, ols_rolling
from ._results.descent import DescentFit, History
from ._results.fit import Fit, RidgeCVFit
from ._results.fits import Fits
from ._results.line import LineFit
from ._ridge_cv import ridge_cv
from ._version import __version__

__all__ = [
    "HAC",
    "Accumulator",
    "Cluster",
    "ConvergenceWarning",
    "DescentFit",
    "DivergenceError",
    "Fit",
    "Fits",
    "History",
    "LineFit",
    "RankWarning",
    "RidgeCVFit",
    "__version__",
    "fit_line",
    "gradient_descent",
    "mse",
    "mse_gradient",
    "ols",
    "ols_batch",
    "ols_grouped",
    "ols_rolling",
    "ridge",
    "ridge_cv",
    "show_config",
]
