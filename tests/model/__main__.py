"""Plays seeded random histories of a platform on a sandbox, and checks the manual's rules after each step."""

import argparse
import json
import shlex
import sys
import time
import traceback
import warnings
from collections import defaultdict
from pathlib import Path

from tests.model import product
from tests.model.cluster import running_cluster
from tests.model.generator import generate
from tests.model.player import play
from tests.model.scene import Finding
from tests.model.shrinker import shrink
from tests.model.workers import Workers
from tests.support.ansible import ROOT


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.model", description=__doc__)
    parser.add_argument("--seeds", type=parse_seeds, default="0-9", help="such as 7, 0-199 or 3,8-12")
    parser.add_argument("--replay", type=Path, nargs="+", help="play these files of steps, and show what each does")
    parser.add_argument("--rehearse", action="store_true", help="play one change a seed, and rehearse it first")
    parser.add_argument("--show", action="store_true", help="show what each step does")
    parser.add_argument("--workers", type=int, default=1, help="each has a control plane of its own")
    parser.add_argument("--checkout", type=Path, default=ROOT, help="test the collection of this folder")
    parser.add_argument("--keep-going", action="store_true", help="go on after a fault, and list the distinct ones")
    parser.add_argument("--no-shrink", action="store_true", help="leave a failing history as long as it is")
    parser.add_argument("--shrink", metavar="TEXT", default="", help="shrink only the faults whose line has this text")
    parser.add_argument("--save-to", type=Path, default=ROOT / ".build/model", help="the folder for failing histories")
    return parser.parse_args()


def parse_seeds(text):
    ranges = (part.partition("-") for part in text.split(","))
    return [seed for first, _dash, last in ranges for seed in range(int(first), int(last or first) + 1)]


def main():
    arguments = parse_arguments()
    arguments.checkout = arguments.checkout.resolve()
    if arguments.replay:
        return replay(arguments)
    started, faults, played = time.monotonic(), defaultdict(list), 0
    with Workers(arguments) as workers:
        for seed, findings in workers.map(play_seed, arguments.seeds):
            played += 1
            for finding in findings:
                faults[finding.signature].append((seed, finding))
                print(f"seed {seed}, step {finding.steps}: {finding.signature}", flush=True)
            if findings and not arguments.keep_going:
                workers.drop_the_rest()
        print(
            f"{played} histories in {time.monotonic() - started:.0f} s, with {len(faults)} distinct faults", flush=True
        )
        earliest = [min(found, key=lambda it: it[1].steps) for found in faults.values()]
        for seed, finding, history in workers.map(shorten, earliest):
            report(arguments, seed, finding, history, [seed for seed, _ in faults[finding.signature]])
    return 1 if faults else 0


def play_seed(cluster, arguments, seed):
    history = generate(seed, arguments.rehearse)
    try:
        return seed, play(
            cluster, arguments.checkout, history, arguments.keep_going, print if arguments.show else _ignore
        )
    except Exception as error:
        return seed, [Finding("the model itself", repr(error)[:80], traceback.format_exc(), len(history))]


def _ignore(line):
    pass


def shorten(cluster, arguments, case):
    seed, finding = case
    history = generate(seed, arguments.rehearse)[: finding.steps]

    def shows_fault(candidate):
        nonlocal finding
        for found in play(cluster, arguments.checkout, candidate, keep_going=True):
            if found.signature == finding.signature:
                finding = found
                return found.steps
        return None

    if not arguments.no_shrink and arguments.shrink in finding.signature and finding.invariant != "the model itself":
        history = shrink(history, shows_fault)
    return seed, finding, history


def report(arguments, seed, finding, history, seeds):
    lines = [json.dumps(step) for step in history]
    arguments.save_to.mkdir(parents=True, exist_ok=True)
    path = arguments.save_to / f"{seed}-{finding.steps}-{finding.invariant.replace(' ', '_')}.jsonl"
    path.write_text("\n".join([*lines, ""]))
    command = ["python", "-m", "tests.model", "--replay", str(path)]
    command += ["--checkout", str(arguments.checkout)] if arguments.checkout != ROOT else []
    print(f"\n{finding.signature}\n  {finding.detail}\n  seeds: {sorted(seeds)}; from seed {seed}:")
    print(*(f"    {line}" for line in lines), f"  replay it: {shlex.join(command)}", sep="\n", flush=True)


def replay(arguments):
    product.use_checkout(arguments.checkout)
    has_failed = False
    with running_cluster() as cluster:
        for path in arguments.replay:
            history = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
            print(f"\n{path}")
            for finding in play(cluster, arguments.checkout, history, keep_going=True, show=print):
                print(f"step {finding.steps}: {finding.signature}\n  {finding.detail}")
                has_failed = True
    return int(has_failed)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "DSA is deprecated")
    sys.exit(main())
