# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds known secrets in a text, in any spelling."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from .rule import telling_lines
from .spellings import WORD, as_helm_prints, decoded, in_other_cases, reduced

SHORTEST = 4
# These count only as a whole word, or "pass" would spoil every "password".
_MAY_BE_PART_OF_A_WORD = re.compile(r".{,5}|[A-Za-z][a-z]{,10}|[A-Z]{,11}|\d{,11}")
# An option of one letter, which takes its value without a space, as in `mysql -pvalue`.
_SHORT_OPTION = re.compile(r"(?<![\w-])-[A-Za-z]")
_SAYS_NOTHING = frozenset(("true", "false", "null", "none", "http", "https", "helm", "default"))
# A registry's login is base64 inside base64, and a refusal may encode that once more.
_MOST_ENCODINGS = 3
_SHORTEST_STUMP = 6
_CUT = re.compile(r" ?\.\.\. ?")


class Match(NamedTuple):
    """Where a text holds a secret."""

    start: int
    end: int
    secret: str


class Search:
    """A growing set of secrets. It is not safe to share between threads."""

    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self._exact, self._reduced = _Index(), _Index()

    def add(self, secret: str) -> None:
        if secret in self.secrets or not _is_telling(secret.strip()):
            return
        self.secrets.add(secret)
        whole = secret.strip()
        # A program may print a long value one line at a time.
        for part in {whole, as_helm_prints(whole), *in_other_cases(whole), *telling_lines(secret)}:
            self._exact.add(part, secret)
            self._exact.add(json.dumps(part)[1:-1], secret)
            self._reduced.add(reduced(part), secret)

    def find(self, text: str) -> list[Match]:
        """An exact match covers the secret alone. Any other spelling covers the words that hold it."""
        if not self.secrets:
            return []
        exact = list(self._exact.find(text))
        return [*exact, *self._quoted(text, exact), *self._encoded(text), *self._cut_short(text)]

    def secrets_in(self, text: str) -> set[str]:
        """The secrets that a text has in any spelling. That is much faster to tell than where they are."""
        if not self.secrets:
            return set()
        return {match.secret for match in (*self._exact.find(text), *self._reduced.find(reduced(text)))} | self._inside(
            text
        )

    def _quoted(self, text: str, exact: list[Match]) -> Iterator[Match]:
        held = {match.secret for match in self._reduced.find(reduced(text))}
        if not held:
            return
        words = [(word, form) for word in WORD.finditer(text) if (form := reduced(word[0]))]
        offsets = [0, *accumulate(len(form) + 1 for _word, form in words)]
        counts: dict[Match, int] = {}
        for start, end, secret in set(self._reduced.find(" ".join(form for _word, form in words))):
            first, last = (words[bisect_right(offsets, place) - 1][0] for place in (start, end - 1))
            match = Match(first.start(), last.end(), secret)
            counts[match] = counts.get(match, 0) + 1
        yield from _unplaced(text, held, counts)
        known = sorted(set(exact))
        for match, count in counts.items():
            inside = known[bisect_left(known, (match.start,)) : bisect_left(known, (match.end,))]
            # Words that spell the secret exactly need no wider mask. One line of a longer secret is not enough.
            same = [other for other in inside if other.secret == match.secret and other.end <= match.end]
            if len(same) < count or _word_count(text, same[0]) < _word_count(text, match):
                yield match

    def _encoded(self, text: str) -> Iterator[Match]:
        if held := self._inside(text):
            found = [Match(*word.span(), secret) for word in WORD.finditer(text) for secret in self._inside(word[0])]
            yield from (*found, *_unplaced(text, held, found))

    def _inside(self, text: str) -> set[str]:
        found: set[str] = set()
        for _layer in range(_MOST_ENCODINGS):
            if not (text := decoded(text)):
                break
            found.update(match.secret for match in (*self._exact.find(text), *self._reduced.find(reduced(text))))
        return found

    def _cut_short(self, text: str) -> Iterator[Match]:
        """The start or the end of a secret, beside the three dots where somebody shortened the text."""
        for cut in _CUT.finditer(text):
            for secret in self.secrets:
                start = text.rfind(secret[:_SHORTEST_STUMP], max(cut.start() - len(secret), 0), cut.start())
                if start >= 0 and reduced(secret).startswith(reduced(text[start : cut.start()])[:-_SHORTEST_STUMP]):
                    yield Match(start, cut.start(), secret)
                last = text.find(secret[-_SHORTEST_STUMP:], cut.end(), cut.end() + len(secret))
                if last >= 0 and secret.endswith(text[cut.end() : last + _SHORTEST_STUMP]):
                    yield Match(cut.end(), last + _SHORTEST_STUMP, secret)


class _Index:
    """Spellings by their first characters, so that a short line is not compared with thousands of them."""

    def __init__(self) -> None:
        self._by_start: dict[str, dict[str, set[str]]] = {}

    def add(self, spelling: str, secret: str) -> None:
        if _is_telling(spelling):
            self._by_start.setdefault(spelling[:SHORTEST], {}).setdefault(spelling, set()).add(secret)

    def find(self, text: str) -> Iterator[Match]:
        starts = set(self._by_start) if len(self._by_start) < len(text) else self._starts_in(text)
        for spelling, secrets in (entry for start in starts for entry in self._by_start[start].items()):
            place = text.find(spelling)
            while place >= 0:
                end = place + len(spelling)
                if _is_whole_word(text, place, end) or not _MAY_BE_PART_OF_A_WORD.fullmatch(spelling):
                    yield from (Match(place, end, secret) for secret in secrets)
                place = text.find(spelling, end)

    def _starts_in(self, text: str) -> set[str]:
        return self._by_start.keys() & {text[place : place + SHORTEST] for place in range(len(text))}


def _unplaced(text: str, held: set[str], found: Iterable[Match]) -> list[Match]:
    """If the text holds a secret that cannot be traced to any of its words, the whole text counts as the match."""
    return [Match(0, len(text), secret) for secret in held - {match.secret for match in found}]


def _word_count(text: str, match: Match) -> int:
    return len(text[match.start : match.end].split())


def _is_whole_word(text: str, start: int, end: int) -> bool:
    follows_option = start >= 2 and _SHORT_OPTION.match(text, start - 2)
    return not _joins(text, end) and bool(follows_option or not _joins(text, start))


def _joins(text: str, place: int) -> bool:
    """Whether this place is in the middle of a word."""
    pair = text[max(place - 1, 0) : place + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _is_telling(value: str) -> bool:
    return len(value) >= SHORTEST and value.lower() not in _SAYS_NOTHING
