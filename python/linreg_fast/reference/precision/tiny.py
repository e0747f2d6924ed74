"""Step 1 in one call, for fits so small that a call or an allocation costs as much as the sums."""

from __future__ import annotations

from ..._core.types import Array
from ..plumbing.compiler import kernel
from ..plumbing.data import BLOCK_ROWS, Data
from ..plumbing.instructions import SMALL_MATRIX_SIZE, small_matrix
from .accuracy import ACCURATE
from .float64 import describe_moments, solve_moments
from .moments import measure_columns, memory_shape, moments_in, panel_shape, sum_by_loops
from .solution import Fitted

# With this many features and targets the panel is still a small matrix, and so are the Moments.
MOST_TINY_COLUMNS = SMALL_MATRIX_SIZE // BLOCK_ROWS - 1
# Beyond this, the ordinary way is quicker than np.linalg.lstsq too, and reads the data only once.
MOST_TINY_VALUES = 768


@kernel
def fit_tiny(data: Data, epsilon: Array, alpha: float, out: Fitted, stop: Array) -> bool:
    """For all the rows, with an intercept. False unless the result is accurate."""
    (end, features), targets = data.x.shape, data.y.shape[1]
    memory = small_matrix(memory_shape(features, targets))
    panel = small_matrix(panel_shape(features + targets, end))
    moments, rows, sound = moments_in(memory, features), 0, False
    # A first pass finds the means, which are the shifts of the second.
    for is_second in range(2):
        for j in range(features + targets):
            moments.shift[j] = moments.means[j] if is_second else 0.0
        rows = sum_by_loops(data, 0, end, memory, panel, stop)
        sound, _, has_blanks = measure_columns(memory, features, True)
        sound &= not has_blanks
    if not sound:
        return False
    if (
        solve_moments(memory, rows, epsilon, alpha, 0, targets, True, True, stop, out.coef)
        != ACCURATE
    ):
        return False
    describe_moments(memory, rows, True, out)
    return True
