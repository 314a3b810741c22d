"""Runs the code of an earlier release, taken from git, against a sandbox."""

import json
import subprocess

import pytest

from tests.support.ansible import ROOT, run_playbook

FIRST_RELEASE = "77f5332"
#: The first one with a history, generated values and a key.
SECOND_RELEASE = "839b3a2"


def check_out(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {commit}, so nothing tested what that release stored")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def install_with(release, sandbox, definition, folder):
    """`release` is a folder from `check_out`. Relative paths start in `folder`."""
    (folder / "released.json").write_text(json.dumps(definition))
    variables, env = {"platform_file": folder / "released.json"}, {"ANSIBLE_COLLECTIONS_PATH": release / "collections"}
    run = run_playbook(sandbox, "install", variables, env=env)
    assert run.rc == 0, run.output
