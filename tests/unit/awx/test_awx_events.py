# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is printed differently under ansible-runner."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.display import as_events, spread_diff

LONG = {"changed": True, "diff": {"before": {}, "after": {f"key{number}": "value" for number in range(100)}}}


@pytest.fixture
def under_runner(monkeypatch):
    monkeypatch.setenv("ANSIBLE_STDOUT_CALLBACK", "awx_display")


@pytest.mark.parametrize("line", ["", "a" * 1000, "a" * 2500, "a" + "é" * 1500])
def test_a_line_is_split_between_letters_and_nothing_is_lost(under_runner, line):
    pieces = as_events(line)
    assert "".join(pieces) == line
    assert max(len(piece.encode()) for piece in pieces) <= 1024


def test_only_a_long_diff_becomes_lines(under_runner):
    result, lines = spread_diff(LONG)
    assert sum("key" in line for line in lines) == 100
    assert "key" not in str(result)
    short = {"changed": True, "diff": {"before": "a\n", "after": "b\n"}}
    assert spread_diff(short) == (short, [])


def test_a_terminal_gets_everything_as_it_is(monkeypatch):
    monkeypatch.delenv("ANSIBLE_STDOUT_CALLBACK", raising=False)
    assert (spread_diff(LONG), as_events("a" * 2500)) == ((LONG, []), ["a" * 2500])
