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

from .._core.types import FLOAT64_ERROR, Array, Contents, Schema, Summary
from .chunks import listed_kinds, with_kinds
from .exact import zone_name

FORMAT = "linreg_fast.Accumulator"
VERSION = 2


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


def _layout(features: int, targets: int) -> np.dtype[Any]:
    """A row of `summaries`. These are the fields of a Summary, but its error."""
    m = features + targets
    shapes = {"rows": (), "weight_exponent": (), "weight": (2,), "exponent": (m,)}
    shapes |= {
        "precision": (m,),
        "anchor": (m,),
        "offset": (m, 2),
        "products": (features + 1, m, 2),
    }
    return np.dtype([(name, np.float64, shape) for name, shape in shapes.items()])


def to_fields(intercept: bool, missing: str, contents: Contents | None) -> dict[str, Any]:
    settings: dict[str, Any] = {"intercept": intercept, "missing": missing}
    summaries = np.empty((0, 0))
    if contents:
        schema, count = contents.schema, len(contents.summaries)
        for name in (schema.names or ()) + (schema.target_names or ()):
            _check_name(name)
        logs = np.ravel(contents.log_weights)
        settings |= {
            "features": schema.features,
            "target_shape": schema.target_shape,
            "feature_names": _portable(schema.names),
            "target_names": _portable(schema.target_names),
            "kinds": listed_kinds(schema),
            "weighted": schema.weighted,
            "error": max(summary.error for summary in contents.summaries),
            "log_weights": None if np.isnan(logs).any() else logs.tolist(),
        }
        layout = _layout(schema.features, schema.targets // count)
        rows = [tuple(getattr(own, n) for n in layout.names or ()) for own in contents.summaries]
        summaries = np.array(rows, layout).view(np.float64).reshape(count, -1)
    return {
        "format": np.array(FORMAT),
        "version": np.array(VERSION),
        "settings": np.frombuffer(json.dumps(settings).encode(), np.uint8),
        "summaries": summaries,
    }


def _read_summary(data: Array, p: int, k: int, error: float) -> Summary:
    layout = _layout(p, k)
    if data.shape != (layout.itemsize // 8,) or not np.isfinite(data).all():
        raise ValueError("a summary has the wrong size or is not finite")
    fields: dict[str, Any] = {name: data.view(layout)[name][0] for name in layout.names or ()}
    summary = Summary(error=error, **fields)
    squares = np.append(summary.products[..., 0].diagonal()[:p], summary.products[p, :, 0])
    if (
        summary.rows < 0
        or (summary.rows > 0) != (summary.weight[0] > 0)
        or (np.abs(np.append(summary.exponent, summary.weight_exponent)) > 1024).any()
        or (squares < 0).any()
    ):
        raise ValueError("a summary holds impossible values")
    return summary._replace(
        rows=int(summary.rows),
        weight_exponent=int(summary.weight_exponent),
        exponent=summary.exponent.astype(np.int32),
    )


def _read_contents(settings: dict[str, Any], rows: Array, version: int) -> Contents:
    described = "features", "target_shape", "feature_names", "target_names"
    schema = Schema(*(_hashable(settings[name]) for name in described))
    p, k = schema.features, schema.targets
    if min(p, k) < 1 or len(rows) not in (1, k) or len(schema.target_shape) > 1:
        raise ValueError("the shapes do not agree")
    for names, count in (schema.names, p), (schema.target_names, k):
        if names is not None and len(set(names)) != count:
            raise ValueError("the column names do not match the columns")
    error = FLOAT64_ERROR if version == 1 else float(settings["error"])
    summaries = [_read_summary(data, p, k // len(rows), error) for data in rows]
    if version == 1:  # it has no kinds, and only the total weight can tell of weights
        weighted = any(own.rows != own.weight[0] * 2.0**own.weight_exponent for own in summaries)
        return Contents(schema, summaries, np.nan if weighted else 0.0).changed(weighted=weighted)
    if (kinds := settings["kinds"]) is not None:
        if len(kinds) != p + k + 1 or not all(isinstance(kind, str | None) for kind in kinds):
            raise ValueError("the kinds do not match the columns")
        schema = with_kinds(schema, kinds)
    changes = {"weighted": bool(settings["weighted"]), "drop": settings["missing"] == "drop"}
    logs = np.array(settings.get("log_weights") or [np.nan if changes["weighted"] else 0], float)
    each = logs.item() if logs.size == 1 else logs.reshape(k)
    return Contents(schema, summaries, each).changed(**changes)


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
        rows = np.ascontiguousarray(fields["summaries"], np.float64)
        filled = "features" in settings or len(rows)
        contents = _read_contents(settings, rows, int(version)) if filled else None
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
