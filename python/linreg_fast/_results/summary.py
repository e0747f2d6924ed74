"""Fit.summary(): one set of cells, laid out as text and as HTML."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

from .._methods import statistics
from .frames import parameter_table


class Report(str):
    """Text that shows itself without quotes in a terminal, and as HTML in a notebook."""

    markup: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.markup


def feature_labels(names: Sequence[Hashable] | None, count: int) -> list[str]:
    """Names as one line of printable text each; x0, x1, ... if there are none."""
    if names is None:
        return [f"x{j}" for j in range(count)]
    return ["".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name)) for name in names]


def _width(text: str) -> int:
    """Terminal cells: wide characters take two and combining marks none."""
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _as_text(title: str, rows: list[list[str]], notes: list[str]) -> str:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *cells in rows:
        numbers = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        lines.append("  ".join([name + " " * (widths[0] - _width(name)), *numbers]))
    rule = "-" * len(lines[0])
    return "\n".join([title, rule, lines[0], rule, *lines[1:], rule, *notes])


def _as_html(title: str, rows: list[list[str]], notes: list[str]) -> str:
    def line(cells: list[str], tag: str) -> str:
        # MathJax would read a name between dollar signs as a formula.
        name = f'<th class="tex2jax_ignore mathjax_ignore">{html.escape(cells[0])}</th>'
        return (
            f"<tr>{name}"
            + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells[1:])
            + "</tr>"
        )

    body = "".join(line(cells, "td") for cells in rows[1:])
    return (
        f"<table><caption>{html.escape(title)}</caption><thead>{line(rows[0], 'th')}</thead>"
        f"<tbody>{body}</tbody></table><p>{'<br>'.join(map(html.escape, notes))}</p>"
    )


def tabulate(fit: Any, level: float) -> Report:
    first = fit._separate[0]
    for part in fit._estimates:
        statistics.refuse_if_penalized(part.alphas)
    figures_by_name = parameter_table(fit, level)
    targets, shown = figures_by_name["coef"].shape
    names = [*feature_labels(fit.feature_names, fit._schema.features), "intercept"]
    is_known = fit._has_known_errors
    kind = first.sandwich.kind if first.sandwich else "known" if is_known else "classic"
    tail = 50 * (1 - level)

    sections = []
    for k in range(targets):
        header = "coef", "stderr", "z" if is_known else "t", "p"
        rows = [["", *header, f"{tail:.4g}%", f"{100 - tail:.4g}%"]]
        for j in range(shown):
            pairs = zip(figures_by_name.values(), (6, 4, 4, 3, 5, 5), strict=True)
            rows.append([names[j], *(f"{values[k, j]:.{digits}g}" for values, digits in pairs)])
        title = "Least squares" + (f" for target {k}" if fit.coef.ndim > 1 else "")
        title += f", {kind} standard errors"
        sections.append((title, rows, fit._notes(k)))
    table = Report("\n\n".join(_as_text(*section) for section in sections))
    table.markup = "".join(_as_html(*section) for section in sections)
    return table
