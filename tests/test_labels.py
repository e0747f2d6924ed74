"""Labels keep their identity, order and name, whatever holds them."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf

X = np.random.default_rng(0).standard_normal(40)
CODES = np.tile([2, 0, 3, 1], 10)
Y = X * CODES
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


def grouped(labels, backend, frame=pd.DataFrame, **options):
    """Fit labels that sort as CODES do."""
    fits = lf.ols_grouped(frame({"x": X}), Y, labels, backend=backend, **options)
    assert_allclose(fits.coef[:, 0], range(4), atol=1e-12)
    assert len(set(fits.groups)) == 4
    return fits


def as_pandas(frame):
    return frame.reset_index() if isinstance(frame, pd.DataFrame) else frame.to_pandas()


HOLDERS = {
    "pandas": lambda frame: frame,
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.table,
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("output", FRAMES)
@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
@pytest.mark.parametrize(("step", "unit"), [("30min", "us"), ("30min", "ns"), ("100ns", "ns")])
def test_times(backend, holder, output, several, zone, step, unit):
    times = pd.date_range("2025-10-26", periods=4, freq=step, tz="UTC", unit=unit).tz_convert(zone)
    labels = HOLDERS[holder](pd.DataFrame({"shop": "a", "t": times[CODES]}))
    fits = grouped(labels if several else labels["t"], backend, output)
    found = as_pandas(fits.to_frame())["group" if holder == "arrow" and not several else "t"]
    assert str(found.dt.tz) == str(zone)
    assert (found == times).all()
    own = [label[1] for label in fits.groups] if several else list(fits.groups)
    assert (pd.to_datetime(own, utc=True) == pd.to_datetime(times, utc=True)).all()


@pytest.mark.parametrize(
    "form", [list, np.array, lambda a: pd.Series(a, dtype=object), lambda a: [(1, t) for t in a]]
)
def test_python_times_in_the_repeated_hour(backend, form):
    start, zone = datetime.datetime(2025, 10, 26, tzinfo=datetime.UTC), zoneinfo.ZoneInfo("CET")
    times = [(start + datetime.timedelta(minutes=30 * int(i))).astimezone(zone) for i in CODES]
    assert grouped(form(times), backend).n_obs.tolist() == [10] * 4


@pytest.mark.parametrize("form", [pl.Series, pa.array])
def test_times_of_day_100_ns_apart(backend, form):
    labels = form(pa.array(100 * CODES, pa.time64("ns")))
    assert grouped(labels, backend).n_obs.tolist() == [10] * 4


WORDS = np.array(["a", "b", "c", "d"])[CODES].tolist()


@pytest.mark.parametrize(
    "labels",
    [
        pa.array(WORDS, pa.string_view()),
        pa.table({"k": pa.array(WORDS, pa.string_view())}),
        pa.array([word.encode() for word in WORDS], pa.binary_view()),
        pa.chunked_array(pl.Series(WORDS, dtype=pl.Categorical)),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(WORDS, pa.string_view()))),
        pd.Categorical(WORDS, list("dcba")),
        pd.period_range("2025", periods=4, freq="M")[CODES],
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_other_types(backend, labels):
    assert len(grouped(labels, backend).to_frame()) == 4
    rolled = lf.ols_rolling(X, Y, 3, groups=labels, backend=backend)
    assert_allclose(rolled.coef[-4:, 0], CODES[-4:], atol=1e-12)
    noisy = Y + np.sin(range(40))
    errors = [lf.ols(X, noisy, cov=lf.Cluster(own)).stderr for own in (labels, CODES)]
    assert_allclose(*errors)


@pytest.mark.parametrize("order", [["low", "mid", "unused", "high", "extreme"], [7, 3, 5, 9, 1]])
@pytest.mark.parametrize("holder", [*HOLDERS, "enum"])
@pytest.mark.parametrize("several", [False, True])
def test_ordered_categories(backend, order, holder, several):
    order = [str(label) for label in order] if holder in ("enum", "polars") else order
    used = order[:2] + order[3:]
    values = [None, *(used[code] for code in CODES[1:])]
    if holder in ("enum", "polars"):
        labels = pl.DataFrame({"k": pl.Series(values, dtype=pl.Enum(order)), "one": 1})
        labels = labels.to_arrow() if holder == "enum" else labels
    else:
        labels = HOLDERS[holder](pd.DataFrame({"k": pd.Categorical(values, order, True), "one": 1}))
    fits = grouped(labels if several else labels["k"], backend, missing="drop")
    assert list(fits.groups) == ([(label, 1) for label in used] if several else used)
    assert fits.to_frame().index.get_level_values(0).tolist() == used


@pytest.mark.parametrize("name", [0, False, ("a", 1)])
def test_the_name_is_kept(backend, name):
    labels = pd.Series(CODES, name=name)
    assert grouped(labels, backend).to_frame().index.names == [name]
    assert grouped(labels, backend, pl.DataFrame).to_frame().columns[0] == str(name)


@pytest.mark.parametrize("frame", FRAMES)
def test_a_missing_part_of_a_label(backend, frame):
    labels = frame(
        {
            "a": [*CODES[:-1] // 2, None],
            "b": ["x", None, *np.array(["x", "y"])[CODES[2:] % 2].tolist()],
        }
    )
    with pytest.raises(ValueError, match="missing label at row 1"):
        grouped(labels, backend)
    fits = grouped(labels, backend, missing="drop")
    assert list(fits.groups) == [(0, "x"), (0, "y"), (1, "x"), (1, "y")]
    assert fits.n_obs.tolist() == [9, 9, 10, 10]
    assert len(lf.ols_grouped(X, Y, frame({"a": [None] * 40}), missing="drop").to_frame()) == 0


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_to_frame_has_null_for_nan(backend, frame):
    table = lf.ols_rolling(frame({"x": X}), 2 * X, 5, stats=True, backend=backend).to_frame()
    assert type(table) is type(frame({"x": X}))
    table = pl.DataFrame(table)
    assert table.filter(pl.col("x") > 10).is_empty()
    assert [table[name].null_count() for name in ("x", "x_stderr", "r2", "ok")] == [4, 4, 4, 0]


def long_labels():
    """Past a thousand rows, labels are numbered as they are stored."""
    codes = np.random.default_rng(1).integers(4, size=3000)
    words = np.array(["", "a", "a long word that ends in 1", "a long word that ends in 2"])[codes]
    days = np.datetime64("1969-12-30") + codes
    text = pa.array(words.tolist())
    recoded = [text[:1200].dictionary_encode(), text[1200:].dictionary_encode()]
    return codes, {
        "from 0": codes,
        "close": codes * 3 - 5,
        "at the ends": np.array([-(2**63), -1, 5, 2**63 - 1])[codes],
        "unsigned": np.array([0, 1, 2**63, 2**64 - 1], np.uint64)[codes],
        "Polars text": pl.Series(words),
        "Polars chunks": pl.concat([pl.Series(words[:7]), pl.Series(words[7:])], rechunk=False),
        "Polars categories": pl.Series(words, dtype=pl.Categorical),
        "Polars dates": pl.Series(days),
        "Arrow text": text,
        "Arrow slices": pa.chunked_array([text[:1501], text[1501:1501], text[1501:]]),
        "Arrow long text": text.cast(pa.large_string()),
        "Arrow dictionaries": pa.chunked_array(recoded),
        "Arrow dates": pa.array(days),
        "pandas objects": pd.Series(words, dtype=object),
        "pandas text": pd.Series(words, dtype="string[pyarrow]"),
        "pandas categories": pd.Series(words, dtype="category"),
        "pandas zoned": pd.Series(days).dt.tz_localize("Asia/Tokyo"),
    }


LONG_CODES, LONG_LABELS = long_labels()


def with_a_null(labels):
    if isinstance(labels, pd.Series):
        return labels.mask(labels.index == 2000)
    if isinstance(labels, pl.Series):
        return labels.clone().scatter(2000, None)
    if isinstance(labels, np.ndarray):
        return np.ma.array(labels, mask=np.arange(3000) == 2000)
    parts = pa.chunked_array(labels if isinstance(labels, pa.ChunkedArray) else [labels])
    return pa.chunked_array([*parts[:2000].chunks, pa.nulls(1, labels.type), *parts[2001:].chunks])


@pytest.mark.parametrize("kind", LONG_LABELS)
def test_long_columns(backend, rng, kind):
    x, labels = rng.standard_normal(3000), LONG_LABELS[kind]
    counts = np.bincount(LONG_CODES)
    fits = lf.ols_grouped(x, x * LONG_CODES, labels, backend=backend)
    assert_allclose(fits.coef[:, 0], range(4), atol=1e-12)
    assert fits.n_obs.tolist() == counts.tolist()
    assert list(fits.groups) == list(lf.ols_grouped(x[:99], x[:99], labels[:99]).groups)
    assert_allclose(fits.predict(x, labels), x * LONG_CODES, atol=1e-12)

    with pytest.raises(ValueError, match="missing label at row 2000"):
        lf.ols_grouped(x, x, with_a_null(labels), backend=backend)
    counts[LONG_CODES[2000]] -= 1
    dropped = lf.ols_grouped(x, x, with_a_null(labels), missing="drop", backend=backend)
    assert dropped.n_obs.tolist() == counts.tolist()
