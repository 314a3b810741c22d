"""Which of a chart's suspect words are masked in a text."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._secrets.derived import has_suspect_word, without_suspects

SUSPECTS = {"hunter2", "yK", "zQ", "r"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("it starts with hunter2.", "it starts with ********."),
        ("hint=yK-r{zQ~", "hint=********-********{********~"),
        ("yK-r and zQ", "yK-r and zQ"),
        ("hunter22", "hunter22"),
    ],
)
def test_short_words_count_together_unless_a_space_parts_them(text, shown):
    assert without_suspects(text, SUSPECTS) == shown
    assert has_suspect_word(text, SUSPECTS) == (shown != text)


def test_a_short_word_counts_if_it_is_the_whole_value():
    assert has_suspect_word("yK", SUSPECTS)
