"""Set up .venv beside this file, install the project there, and run one task.

python3 run.py example | test [pytest options] | bench [options] | fuzz [options] | lint | wheel
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")

# What each task installs, and what it then gives to Python.
TASKS = {
    "example": ([".[plot]"], ["examples/tour.py"]),
    "test": ([".[test]"], ["-m", "pytest", "--numprocesses=auto", "--maxprocesses=4"]),
    "bench": ([".[bench]"], ["-m", "bench"]),
    "fuzz": (["."], ["tools/fuzz.py"]),
    "lint": ([".[test,lint]"], ["tools/lint.py"]),
    "wheel": (["build", "auditwheel", "patchelf", "ziglang"], ["tools/wheel.py"]),
}


def run(*command: str) -> None:
    path = os.pathsep.join([str(SCRIPTS), os.environ["PATH"]])
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | {"PATH": path}):
        sys.exit(status)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    requirements, task = TASKS[sys.argv[1]]
    python = str(SCRIPTS / "python")
    if not SCRIPTS.exists():
        venv.create(SCRIPTS.parent, symlinks=os.name != "nt")
    # Debian and Ubuntu ship venv without ensurepip, but their own pip can fill the environment.
    if not any(SCRIPTS.glob("pip*")) and subprocess.call(
        [python, "-m", "ensurepip"], stdout=subprocess.DEVNULL
    ):
        run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "pip")
    print(f"Installing {' '.join(requirements)} into .venv; a first build takes two minutes.")
    sys.stdout.flush()
    install = python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"
    # Build tools that stay in place let the next build reuse this one.
    build = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["build-system"]
    run(*install, *build["requires"], "cmake", "ninja")
    reuse = "--no-build-isolation", "--config-settings=build-dir=build/{wheel_tag}"
    run(*install, *(reuse if requirements[0].startswith(".") else ()), *requirements)
    run(python, *task, *sys.argv[2:])


if __name__ == "__main__":
    main()
