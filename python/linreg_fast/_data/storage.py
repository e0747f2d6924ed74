"""The saved form of an Accumulator, which docs/streaming.md specifies."""

from __future__ import annotations

import datetime
import decimal
import json
import os
import shutil
import uuid
import zoneinfo
from pathlib import Path
from typing import Any

import numpy as np

from ._accumulator import Contents
from ._inputs.exact import zone_name
from ._records import Array, summary_record, summary_size

FORMAT = "linreg_fast.Accumulator"
VERSION = 2
_DESCRIPTION = "features", "target_shape", "feature_names", "target_names"


def _portable(name: Any) -> Any:
    """A column name as JSON. Other types than JSON's own are tagged."""
    tag = type(name).__name__
    if isinstance(name, tuple):
        return [_portable(part) for part in name]
    if isinstance(name, np.datetime64 | np.timedelta64):
        return {tag: [int(name.astype(np.int64)), name.dtype.name]}
    if isinstance(name, np.generic):
        return _portable(float(name) if isinstance(name, np.floating) else name.item())
    if name is None or isinstance(name, str | int | float):
        return name
    if zone := zone_name(name):  # in a repeated hour, the offset alone gives another key
        return {"zoned": [{tag: name.isoformat()}, zone]}
    if hasattr(name, "isoformat"):
        return {tag: name.isoformat()}
    if isinstance(name, datetime.timedelta):
        return {tag: [name.days, name.seconds, name.microseconds]}
    if tag == "Period":
        return {tag: [name.ordinal, name.freqstr]}
    if tag == "Interval":
        return {tag: _portable((name.left, name.right, name.closed))}
    return {tag: name.hex() if isinstance(name, bytes) else str(name)}


def _pandas_name(tag: str, value: Any) -> Any:
    try:
        import pandas as pd
    except ImportError:
        if tag == "Timestamp":
            return datetime.datetime.fromisoformat(value)
        raise
    if tag == "Period":
        return pd.Period(ordinal=value[0], freq=value[1])
    if tag == "Interval":
        return pd.Interval(*value)
    return pd.Timedelta(value) if tag == "Timedelta" else pd.Timestamp(value)


def _hashable(name: Any) -> Any:
    """The reverse of `_portable`."""
    if not isinstance(name, dict):
        return tuple(map(_hashable, name)) if isinstance(name, list) else name
    ((tag, value),) = name.items()
    value = _hashable(value)
    match tag:
        case "Timestamp" | "NaTType" | "Timedelta" | "Period" | "Interval":
            return _pandas_name(tag, value)
        case "zoned":
            return value[0].astimezone(zoneinfo.ZoneInfo(value[1]))
        case "datetime64" | "timedelta64":
            return np.int64(value[0]).astype(value[1])
        case "date" | "time":
            return getattr(datetime, tag).fromisoformat(value)
        case "timedelta":
            return datetime.timedelta(*value)
        case "bytes":
            return bytes.fromhex(value)
        case "Decimal":
            return decimal.Decimal(value)
        case "UUID":
            return uuid.UUID(value)
    return datetime.datetime.fromisoformat(value)  # or a subclass of it


def _check_name(name: Any) -> None:
    try:
        survives = _hashable(json.loads(json.dumps(_portable(name)))) in {name}
    except (AttributeError, LookupError, TypeError, ValueError):
        survives = False
    if not survives:
        raise TypeError(
            f"the column name {name!r} cannot be saved; rename the columns, or use pickle"
        )


def to_fields(intercept: bool, missing: str, contents: Contents | None) -> dict[str, Array]:
    settings: dict[str, Any] = {"intercept": intercept, "missing": missing}
    if contents:
        for name in (contents.feature_names or ()) + (contents.target_names or ()):
            _check_name(name)
        settings |= {
            name: _portable(getattr(contents, name))
            for name in (*_DESCRIPTION, "kinds", "weighted")
        }
    return {
        "format": np.array(FORMAT),
        "version": np.array(VERSION),
        "settings": np.frombuffer(json.dumps(settings).encode(), np.uint8),
        "summaries": np.array(contents.summaries if contents else np.empty((0, 0))),
    }


def _check_contents(contents: Contents) -> None:
    p, k = contents.features, contents.targets_per_summary
    if (
        min(p, k) < 1
        or len(contents.summaries) not in (1, contents.targets)
        or len(contents.target_shape) > 1
    ):
        raise ValueError("the shapes do not agree")
    for names, count in (contents.feature_names, p), (contents.target_names, contents.targets):
        if names is not None and len(set(names)) != count:
            raise ValueError("the column names do not match the columns")
    if contents.kinds is not None and (
        len(contents.kinds) != p + contents.targets + 1
        or not all(isinstance(kind, str | None) for kind in contents.kinds)
    ):
        raise ValueError("the kinds do not match the columns")
    for data in contents.summaries:
        if data.shape != (summary_size(p, k),) or not np.isfinite(data).all():
            raise ValueError("a summary has the wrong size or is not finite")
        summary = summary_record(data, p, k)
        exponents = np.append(summary.exponent, data[1])
        squares = np.append(summary.products.diagonal()[:p], summary.products[p]).real
        if (
            data[0] < 0
            or (data[0] > 0) != (data[2] > 0)
            or (np.abs(exponents) > 1024).any()
            or (squares < 0).any()
        ):
            raise ValueError("a summary holds impossible values")


def from_fields(fields: dict[str, Array], source: str) -> tuple[bool, str, Contents | None]:
    version = fields.get("version", np.array(0))
    if version.shape == () and version.dtype.kind in "iu" and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, which is later than version {VERSION} that "
            "this release reads; upgrade linreg_fast"
        )
    try:
        if str(fields["format"]) != FORMAT or version not in (1, VERSION):
            raise ValueError("its format or version is unknown")
        settings = json.loads(fields["settings"].tobytes())
        summaries = tuple(np.ascontiguousarray(fields["summaries"], np.float64))
        contents = None
        if "features" in settings or summaries:
            described = {name: _hashable(settings[name]) for name in _DESCRIPTION}
            kinds = None if version == 1 else _hashable(settings["kinds"])
            if version == 1:  # only the total weight can tell
                settings["weighted"] = any(data[0] != data[2] * 2 ** data[1] for data in summaries)
            weighted = bool(settings["weighted"])
            contents = Contents(**described, summaries=summaries, kinds=kinds, weighted=weighted)
            _check_contents(contents)
        return settings["intercept"], settings["missing"], contents
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{source} is damaged or is not a saved Accumulator: {error!r}") from None


def write_archive(path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            np.savez(file, **fields)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read_archive(path: str | os.PathLike[str]) -> dict[str, Array]:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                if archive.zip.testzip():  # type: ignore[union-attr]
                    raise ValueError("a checksum does not match")
                return {name: np.asarray(archive[name]) for name in archive.files}
        except Exception as error:  # zipfile, zlib and NumPy each have their own
            raise ValueError(
                f"the file {os.fspath(path)!r} is damaged or is not a saved Accumulator: {error!r}"
            ) from None
