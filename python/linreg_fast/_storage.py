"""The saved form of an Accumulator, which docs/streaming.md specifies."""

from __future__ import annotations

import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from ._accumulator import Contents
from ._records import Array, summary_record, summary_size

FORMAT = "linreg_fast.Accumulator"
VERSION = 1


def _portable(name: Any) -> Any:
    """A column name as JSON. Names of other types are tagged, and come back as they were."""
    if isinstance(name, tuple):
        return [_portable(part) for part in name]
    if hasattr(name, "isoformat"):
        return {type(name).__name__: name.isoformat()}
    name = name.item() if isinstance(name, np.generic) else name
    return name if name is None or isinstance(name, str | int | float) else str(name)


def _hashable(name: Any) -> Any:
    if isinstance(name, dict):
        import datetime

        ((kind, text),) = name.items()
        types = {"date": datetime.date, "time": datetime.time}
        return types.get(kind, datetime.datetime).fromisoformat(text)  # type: ignore[attr-defined]
    return tuple(map(_hashable, name)) if isinstance(name, list) else name


def to_fields(intercept: bool, missing: str, contents: Contents | None) -> dict[str, Array]:
    settings: dict[str, Any] = {"intercept": intercept, "missing": missing}
    if contents:
        settings |= {name: _portable(getattr(contents, name)) for name in Contents._fields[:-1]}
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
        if str(fields["format"]) != FORMAT or version != VERSION:
            raise ValueError("its format or version is unknown")
        settings = json.loads(fields["settings"].tobytes())
        summaries = tuple(np.ascontiguousarray(fields["summaries"], np.float64))
        contents = None
        if "features" in settings or summaries:
            described = {name: _hashable(settings[name]) for name in Contents._fields[:-1]}
            contents = Contents(**described, summaries=summaries)
            _check_contents(contents)
        return settings["intercept"], settings["missing"], contents
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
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
