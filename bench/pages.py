"""Tables that benchmarks write into the docs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)


def fill(page: str, section: str, text: str) -> None:
    """Replace what stands between the page's two markers of this section."""
    path = DOCS / page
    pattern = re.compile(rf"(?<=<!-- {section} -->\n).*?(?=<!-- /{section} -->)", re.S)
    filled, count = pattern.subn(lambda _: text + "\n", path.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{page} has no section {section}")
    path.write_text(filled, "utf-8")
