"""python -m benchmarks [SUITE …]"""

import argparse
import logging
import re
import warnings

from benchmarks import code, commands, evidence, fitting, growth, policies, scoring, sql
from benchmarks.harness import run_table

SUITES = {
    suite.__name__: suite
    for suite in (
        *(fitting.cart, fitting.memory, fitting.forest, fitting.boosting, fitting.classic),
        *(scoring.boosted, scoring.deep, scoring.catboost, policies.policy),
        *(scoring.python, code.code, code.code_compile, sql.query, sql.generate),
        *(evidence.evidence, commands.csv, commands.startup, growth.growth),
    )
}


def main():
    parser = argparse.ArgumentParser(description="Time rulecraft beside its peers (Linux only).")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of: {', '.join(SUITES)}")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", default="", metavar="REGEX", help="cases whose name matches")
    parser.add_argument("--full", action="store_true", help="the wide table at any size too")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    options.wants = lambda name: re.search(options.only, name) is not None
    warnings.simplefilter("ignore")
    logging.getLogger("rulecraft").setLevel(logging.ERROR)
    for name in options.suites or SUITES:
        print(f"\n### {SUITES[name].__doc__} (`{name}`)")
        run_table(SUITES[name](options), options.threads, not options.no_peers)


if __name__ == "__main__":
    main()
