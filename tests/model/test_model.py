"""The short run of the model test. `make kill-test` is the long one."""

import subprocess
import sys

from tests.model.themes import THEMES
from tests.support.ansible import ROOT


def test_a_history_of_each_theme_keeps_the_rules(tmp_path):
    """In a process of its own, because it sets up Ansible's plugin loader."""
    command = [sys.executable, "-m", "tests.model", f"--seeds=0-{len(THEMES) - 1}", f"--save-to={tmp_path}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith(f"{len(THEMES)} histories")


def test_the_saved_histories_keep_the_rules():
    """Few random histories do what these do, such as running an unchanged chart that neither looks up nor draws."""
    command = [sys.executable, "-m", "tests.model", "--replay", *sorted(ROOT.glob("tests/model/histories/*.jsonl"))]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("used the kept rendering") >= 3, done.stdout


def test_a_rehearsal_agrees_with_a_run_that_passes_and_with_one_that_is_refused(tmp_path):
    options = ["--rehearse", "--seeds=3,10", "--show", "--no-shrink", f"--save-to={tmp_path}"]
    done = subprocess.run([sys.executable, "-m", "tests.model", *options], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed, with no problem" in done.stdout and "the rehearsal failed: component flawed" in done.stdout
