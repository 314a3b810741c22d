"""Plays seeded charts and histories through Helm 3, Helm 4 and Slipway, and compares what they do."""

import argparse
import shutil
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

from tests.differential.cluster import running_cluster
from tests.differential.differences import listed_in_the_manual
from tests.differential.judge import play, report
from tests.model.__main__ import parse_seeds
from tests.support.ansible import ROOT


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--seeds", type=parse_seeds, default="0-9", help="such as 7, 0-149 or 3,8-12")
    parser.add_argument("--keep-going", action="store_true", help="go on after a history that differs")
    parser.add_argument("--save-to", type=Path, default=ROOT / ".build/differential", help="for its charts and values")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    started, played, differing, steps = time.monotonic(), 0, [], Counter()
    with running_cluster() as (sandbox, api):
        for seed in arguments.seeds:
            folder = arguments.save_to.resolve() / str(seed)
            shutil.rmtree(folder, ignore_errors=True)
            verdict = play(sandbox, api, seed, folder, listed_in_the_manual())
            played += 1
            steps.update(f"{'helm ' * it.by_helm}{it.action}{' that fails' * it.fails}" for it in verdict.steps)
            if not verdict.faults:
                print(f"seed {seed}: the same in {len(verdict.steps)} steps", flush=True)
                shutil.rmtree(folder)
                continue
            differing.append(seed)
            print(f"\n{report(seed, verdict)}\nits files are in {folder}\n", flush=True)
            if not arguments.keep_going:
                break
    print(f"compared: {', '.join(f'{count} {name}' for name, count in steps.most_common())}")
    print(f"{played} histories in {time.monotonic() - started:.0f} s, of which {len(differing)} differ", *differing)
    return 1 if differing else 0


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "DSA is deprecated")
    sys.exit(main())
