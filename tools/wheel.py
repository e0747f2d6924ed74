"""Build the sdist and, from it, a manylinux wheel, into dist/. Run it as `python3 run.py wheel`."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    subprocess.check_call([sys.executable, "-m", "build", "--outdir", folder])
    subprocess.check_call(
        ["auditwheel", "repair", "--wheel-dir", scratch / "repaired", *scratch.glob("*.whl")]
    )
    (sdist,), (wheel,) = scratch.glob("*.tar.gz"), scratch.glob("repaired/*manylinux*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"linreg_fast/py.typed", "linreg_fast/_linreg_fast_native.pyi"} <= set(names)
    assert sum(".so" in name for name in names) == 1, "the wheel must bundle no other library"
    assert wheel.stat().st_size < 2_000_000
    Path("dist").mkdir(exist_ok=True)
    for built in sdist, wheel:
        print(f"{shutil.copy(built, 'dist')}: {built.stat().st_size:,} bytes")
