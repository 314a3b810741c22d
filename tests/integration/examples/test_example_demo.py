"""`make demo` without a node. The Molecule scenario `default` installs the platform that needs one."""

import re
import sys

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
