"""`python -m ratebench.benchmark`: run ratebench beside its peers and print the ratios."""

import argparse
from importlib import import_module

SUITES = (
    "engine",
    "experiments",
    "wide",
    "recommendation",
    "solvers",
    "search",
    "svm",
    "orchestration",
    "first_run",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m ratebench.benchmark", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, help="by default, all of them")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see SUITE --help")
    arguments = parser.parse_args()
    for suite in [arguments.suite] if arguments.suite else SUITES:
        import_module(f"ratebench.benchmark.{suite}").main(arguments.options)
