"""Time linreg_fast beside its peers."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
from pathlib import Path

# These hold a current OpenBLAS back, and it reads them when NumPy is first imported.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "suite",
        nargs="?",
        default="speed",
        choices=["speed", "cliffs", "sweep", "accuracy", "stream", "report"],
        help="speed: the cases with targets; cliffs: hard data against easy; sweep: random cases; "
        "accuracy: digits on NIST's sets; "
        "stream: 10^9 rows; report: write the pages on performance",
    )
    parser.add_argument("--quick", action="store_true", help="smaller data and fewer rounds")
    parser.add_argument("--filter", default="", help="only cases whose name matches this regex")
    parser.add_argument("--only", nargs="+", default=[], help="only contenders with such a name")
    parser.add_argument("--json", type=Path, help="also write the results here")
    parser.add_argument("--seed", type=int, default=0, help="of the sweep")
    parser.add_argument("--count", type=int, default=60, help="of the sweep's cases")
    parser.add_argument("--write", action="store_true", help="put accuracy's table in the docs")
    arguments = parser.parse_args()

    from . import cases, sweep, timing

    if arguments.suite == "accuracy":
        from . import accuracy

        return accuracy.main(arguments.write)
    if arguments.suite == "cliffs":
        from . import cliffs

        cliffs.table(arguments.quick)
        return None
    if arguments.suite == "stream":
        from . import resources

        return print(resources.stream(10**7 if arguments.quick else 10**9))
    if arguments.suite == "report":
        from . import report

        return report.main(arguments.quick, arguments.filter)
    if arguments.suite == "sweep":
        chosen = sweep.draw_cases(arguments.seed, arguments.count, arguments.quick)
    else:
        chosen = cases.realistic_cases(arguments.quick) + cases.all_cases(arguments.quick)
    outcomes = timing.run_cases(
        chosen, 1 if arguments.quick else 3, arguments.filter, arguments.only
    )
    if arguments.json:
        arguments.json.write_text(
            json.dumps([dataclasses.asdict(o) | {"ratio": o.ratio()} for o in outcomes], indent=1)
        )


if __name__ == "__main__":
    main()
