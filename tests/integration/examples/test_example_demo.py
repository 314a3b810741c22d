"""`make demo`, with and without a node."""

import re
import sys

import pytest

from tests.support.manual import blocks, console_commands, missing
from tools.collection import ROOT
from tools.sandbox.processes import run


def test_the_demo_installs_repeats_reports_and_tears_down():
    done = run([sys.executable, "-m", "tools.demo", "--no-node"], cwd=ROOT)
    assert re.findall(r"(?:install of |teardown of |\n)platform shop: ([\w ]+)", done.stdout) == [
        "8 created",
        "8 unchanged",
        "ready",
        "8 deleted",
    ]
    # ansible-core 2.16 warns about the task that it adds itself to check a role's arguments.
    ansibles_own = r"(?s)\[DEPRECATION WARNING\]: Using a mapping for `action`.*?ansible\.cfg\."
    assert "warning" not in re.sub(ansibles_own, "", done.stdout + done.stderr).lower()


@pytest.mark.node
@pytest.mark.slow
def test_the_demo_goes_back_from_an_image_that_cannot_start():
    output = run([sys.executable, "-m", "tools.demo", "--no-trials"], cwd=ROOT).stdout
    [command] = console_commands("".join(blocks("README.md", "console")))
    # Components that start together may be listed in either order, so each line is looked for by itself.
    assert [line for line in command.shown if line.strip() != "..." and missing([line], output.splitlines())] == []
    assert re.search(r"component web: .*busybox:missing", output)
    assert "Rolled back to revision 1: web" in output and "platform shop: ready" in output
    assert re.search(r"the Service answered (\d{2,}) of \1 requests", output)
