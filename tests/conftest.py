import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(params=["native", "numba"])
def backend(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def age_weight():
    return tuple(np.loadtxt(ROOT / "examples/age_weight.csv", delimiter=",", skiprows=1).T)


@pytest.fixture(
    params=[
        "Norris",
        "Pontius",
        "NoInt1",
        "NoInt2",
        "Filip",
        "Longley",
        *(f"Wampler{i}" for i in range(1, 6)),
    ]
)
def nist(request):
    """One of NIST's reference sets, with X and y as arrays."""
    if "LINREG_FAST_NIST" not in os.environ:
        pytest.skip("LINREG_FAST_NIST does not name the file of NIST's sets")
    given = json.loads(Path(os.environ["LINREG_FAST_NIST"]).read_text())[request.param]
    X = np.array(given["x"], float)
    if given["degree"]:
        X = np.vander(X[:, 0], given["degree"] + 1, increasing=True)[:, 1:]
    return given | {"name": request.param, "X": X, "y": np.array(given["y"], float)}


def pytest_collection_modifyitems(items):
    """Workers start on equal runs of this list. With Numba's tests first, one of them does the
    compiling, and any other finds the cache filled when it comes to help."""
    items.sort(key=lambda item: not re.search("numba|parity|test_jit|test_reference", item.nodeid))
