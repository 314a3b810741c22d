"""docs/tutorial.md as a reader follows it: its very commands in one shell, and the lines that it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.manual import code_blocks, missing
from tools.collection import ROOT

# The environment that runs the tests stands in for .venv, which make would otherwise build.
MAKE = f'make() {{ command make --old-file=.venv/.installed BIN="{Path(sys.executable).parent}" "$@"; }}'
END = "-- ended with "


def steps():
    """Each command, with the lines that the page shows after it."""
    found = []
    for language, text in code_blocks("docs/tutorial.md"):
        if language == "sh":
            found += [(command, []) for command in text.splitlines()]
        else:
            found[-1][1].extend(text.splitlines())
    return found


def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    (start, _), *commands, (leave, _) = steps()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "MAKE"))}
    script = "".join(f'{command}\necho "{END}$?"\n' for command, _ in commands)
    done = subprocess.run(
        ["bash", "-c", f"{MAKE}\n{start}"],
        input=f"{script}{leave}\n",
        cwd=ROOT,
        env={**env, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    outcomes = re.findall(rf"(.*?){END}(\d+)\n", done.stdout, re.DOTALL)
    for (command, shown), (output, status) in zip(commands, outcomes, strict=True):
        fails = any("FAILED!" in line for line in shown)
        assert (status != "0", missing(shown, output.splitlines())) == (fails, None), f"$ {command}\n{output}"
    assert "[WARNING]" not in done.stdout
