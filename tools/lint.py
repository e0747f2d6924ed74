"""Check style and types. Run it as `python3 run.py lint`."""

import subprocess
import sys
from pathlib import Path

COMMANDS = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["clang-format", "--dry-run", "--Werror", *map(str, Path("cpp").rglob("*.?pp"))],
    ["mypy"],
    ["lint-imports", "--no-cache"],
]
sys.exit(max(subprocess.call(command) for command in COMMANDS))
