import os
import subprocess
import sys
import textwrap

PRELUDE = """
import os, sys, threading, time
import numpy as np
import linreg_fast as lf
rng = np.random.default_rng(0)
"""


def run_python(code, *, prelude=PRELUDE, timeout=240, cwd=None, **environment):
    """Run code in a fresh interpreter, require success, and give what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(code)],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
