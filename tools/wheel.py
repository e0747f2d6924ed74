"""Build the sdist and, from it, a manylinux wheel, into dist/. Run it as `python3 run.py wheel`.

Zig's Clang links against an old glibc and brings its own C++ runtime, so no container is needed.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import ziglang

MACHINE, GLIBC = platform.machine(), "2.28"
ZIG = Path(ziglang.__file__).with_name("zig")

with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    compiler = {
        "CXX": f"{ZIG} c++ -target {MACHINE}-linux-gnu.{GLIBC}",
        "SKBUILD_CMAKE_DEFINE": "CMAKE_LINK_DEPENDS_USE_LINKER=OFF",  # which Zig's linker lacks
    }
    subprocess.check_call(
        [sys.executable, "-m", "build", "--outdir", folder], env=os.environ | compiler
    )
    tag = f"manylinux_{GLIBC.replace('.', '_')}_{MACHINE}"
    repair = ["auditwheel", "repair", "--plat", tag, "--wheel-dir", scratch / "repaired"]
    subprocess.check_call([*repair, *scratch.glob("*.whl")])
    (sdist,), (wheel,) = scratch.glob("*.tar.gz"), scratch.glob(f"repaired/*{tag}*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"linreg_fast/py.typed", "linreg_fast/_linreg_fast_native.pyi"} <= set(names)
    assert sum(".so" in name for name in names) == 1, "the wheel must bundle no other library"
    assert wheel.stat().st_size < 3_000_000
    Path("dist").mkdir(exist_ok=True)
    for built in sdist, wheel:
        print(f"{shutil.copy(built, 'dist')}: {built.stat().st_size:,} bytes")
