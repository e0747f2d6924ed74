"""Run the property tests' generator for many more seeds: python3 run.py fuzz --help."""

import argparse
import itertools
import sys
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests import borders, hard


def check(seed: int, method: str, backends: list[str]) -> int:
    """Gives the number of fits that were compared with rational arithmetic."""
    case, compared = hard.draw(seed), 0
    outcomes = [hard.fit_by(method, case, backend) for backend in backends]
    for outcome in filter(None, outcomes):
        hard.check_statistics(case, outcome)
        hard.check_merging_is_free(method, case, outcome)
        compared += hard.check_against_rationals(method, case, outcome)
    if len(outcomes) == 2:
        hard.check_agreement(method, case, *outcomes)
    return compared


def check_borders(seed: int, method: str, backends: list[str]) -> int:
    cases = [borders.draw(seed)]
    if method == "ridge":
        cases += [borders.draw_correlated(seed // 3), borders.draw_nearly_exact(seed // 3)]
    for case, backend in itertools.product(cases, backends):
        borders.check(method, case, backend)
    return len(cases) * len(backends)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--count", type=int, default=3000, help="the number of seeds")
    parser.add_argument("--backends", nargs="+", default=["native", "numba"])
    options = parser.parse_args()
    compared = failures = 0
    for seed in range(options.first, options.first + options.count):
        checks = [(check, method) for method in hard.METHODS]
        checks += [(check_borders, method) for method in borders.METHODS if seed % 3 == 0]
        for run, method in checks:
            try:
                compared += run(seed, method, options.backends)
            except (AssertionError, ArithmeticError, ValueError) as error:
                failures += 1
                place = traceback.extract_tb(error.__traceback__)[2].name
                print(f"seed {seed}, {method}, {place}:", " ".join(str(error).split())[-200:])
    print(f"{failures} failures; {compared} fits were compared with exact solutions")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
