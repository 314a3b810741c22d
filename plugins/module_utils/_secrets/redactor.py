# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The secrets that one run knows, and the masking of text that may quote them."""

from __future__ import annotations

import base64
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .derived import ANYWHERE, Derived, has_suspect_word, place_of, spans_of, unpacked, without_suspects
from .inline import Span, credentials_in_field, credentials_in_message
from .objects import MASK, is_secret
from .places import Field, Place, fields_in
from .rule import (
    URL_CREDENTIAL,
    is_named_secret,
    is_plain_setting,
    is_sensitive,
    is_trivial,
    named_values,
    url_credentials,
)
from .search import SHORTEST, Match, Search
from .vocabulary import VOCABULARY

# What Argo CD's repository and cluster Secrets are about. Every Application spells these out too.
_ARGO_CD_ADDRESSES = ("name", "namespaces", "project", "server", "type", "url")
_QUOTED = re.compile(r"""(?<![\w\\])(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')(?!\w)""")
#: The API server quotes a number without quotation marks.
_REFUSED_NUMBER = re.compile(r"value: -?(\d{4,})\b")
#: Such a text stands elsewhere by chance too.
_SHORT_OR_A_WORD = re.compile(r".{,5}|[A-Za-z][a-z]{,10}|[A-Z]{,11}")
_ADDED_LINE, _REMOVED_LINE = re.compile(r"^\+.*", re.MULTILINE), re.compile(r"^-\s+(.*)", re.MULTILINE)


class Redactor:
    """Knows a run's secrets, and masks them in text. It is safe to share between threads."""

    def __init__(self) -> None:
        #: Whether values come from Ansible Vault. The cluster may then hold earlier ones too.
        self.uses_vault = False
        #: Whether it has learnt those earlier values after all, from the platform's history.
        self.knows_former_secrets = False
        self._search = Search()
        #: What templates have derived from secrets, by place.
        self._derived: dict[str, set[str]] = {}
        #: Whole fields that a chart may have derived from a secret, where no rendering can tell.
        self._doubtful: set[Derived] = set()
        #: Each gives the words that one chart may have derived from a secret.
        self._suspects: list[Callable[[], set[str]]] = []
        #: Kinds, names and images, which show wherever they stand.
        self._public: set[str] = set()
        self._lock = threading.Lock()

    @property
    def secrets(self) -> set[str]:
        with self._lock:
            return self._search.secrets | {derived.packed() for derived in self._all_derived()}

    @property
    def has_derived(self) -> bool:
        return bool(self._derived)

    def add(self, *values: Any) -> None:
        with self._lock:
            texts = {str(value) for value in values if value is not None} - self._search.secrets
        packed = {text: derived for text in texts if (derived := unpacked(text))}
        self.add_derived(packed.values())
        parts = [part for text in texts - packed.keys() for part in (text, *_credentials_inside(text))]
        with self._lock:
            for part in parts:
                self._search.add(part)

    def add_derived(self, found: Iterable[Derived]) -> None:
        """One that is like no ordinary word is looked for everywhere. Any other is masked only in its place."""
        for place, text in found:
            is_telling = is_distinctive(text) and not _SHORT_OR_A_WORD.fullmatch(text)
            with self._lock:
                self._derived.setdefault(ANYWHERE if is_telling else place, set()).add(text)
                if is_telling:
                    self._search.add(text)

    def add_doubtful(self, fields: Iterable[Field]) -> None:
        """A diff masks these very fields. They may be plain, so they are not looked for anywhere else."""
        doubtful = {Derived(place_of(field.path), field.text) for field in fields}
        with self._lock:
            self._doubtful |= doubtful

    def is_doubtful(self, place: str, text: str) -> bool:
        return (place, text) in self._doubtful

    def add_suspects(self, words: Callable[[], set[str]]) -> None:
        """A message masks each quoted value that has one of these words. They are found only when needed."""
        self._suspects.append(words)

    def find_suspects_now(self) -> None:
        """For a redactor that outlives its run. The functions that find them keep all of the run's charts in memory."""
        self._suspects = [{word for words in self._suspects for word in words()}.copy]

    def is_suspect(self, value: str) -> bool:
        return value not in self._public and any(has_suspect_word(value, words()) for words in self._suspects)

    def lose_places(self, value: Any) -> None:
        """For a chart's values and for patches: the derived texts in them may end up in any field."""
        text = "\n".join(_texts(value)) if self._derived else ""
        with self._lock:
            for derived in self._derived_in(text):
                self._derived.setdefault(ANYWHERE, set()).add(derived.text)

    def derived_spans(self, place: str, text: str) -> list[Span]:
        """Where the text of a field has what a template has derived from a secret."""
        if not self._derived:
            return []
        with self._lock:
            return list(spans_of({*self._derived.get(place, ()), *self._derived.get(ANYWHERE, ())}, text))

    def add_vaulted(self, values: Iterable[str]) -> None:
        for value in values:
            self.uses_vault = True
            self.add(value)

    def add_secret(self, obj: dict[str, Any]) -> None:
        """Learn from an object: a Secret's values and any credentials are secret. Its name and images are not."""
        metadata = obj["metadata"] if isinstance(obj.get("metadata"), dict) else {}
        self.add_public([obj.get("kind"), metadata.get("name"), metadata.get("namespace")])
        if is_secret(obj):
            self._add_values_of(obj, metadata.get("labels"))
        elif obj.get("kind") != "CustomResourceDefinition":  # a schema is large, and holds no values
            self.add_credentials({key: value for key, value in obj.items() if key not in ("status", "metadata")})

    def add_credentials(self, data: Any) -> None:
        """Learn the values in JSON data whose names say that they are credentials."""
        fields = fields_in(data)
        self.add_public(field.text for field in fields if field.place is Place.OPEN and field.path[-1] == "image")
        self.add(*(field.text for field in fields if field.place is Place.CREDENTIAL and is_distinctive(field.text)))

    def _add_values_of(self, secret: dict[str, Any], labels: Any) -> None:
        public = _ARGO_CD_ADDRESSES if isinstance(labels, dict) and "argocd.argoproj.io/secret-type" in labels else ()
        plain, encoded = (_entries(secret.get(field), public) for field in ("stringData", "data"))
        entries = [*plain, *((key, _decoded(value) or value) for key, value in encoded)]
        self.add(*(value for key, value in entries if not is_plain_setting(key, str(value))))
        # Text that was put in `data` by mistake may still pass for base64.
        self.add(*(value for _key, value in encoded if len(str(value)) < 200))

    def add_public(self, names: Iterable[Any]) -> None:
        """Names that are shown anyway. Masking one, because a Secret holds it too, would only give that away."""
        texts = [name for name in names if name and isinstance(name, str)]
        with self._lock:
            self._public.update(texts)

    def without(self, secrets: set[str]) -> Redactor:
        """A new Redactor that knows all but these."""
        rest = Redactor()
        rest.add(*(self.secrets - secrets))
        with self._lock:
            rest.add_public(self._public)
        return rest

    def holds_secret(self, value: Any) -> bool:
        """Whether any key or value in this JSON data holds a known secret, in any spelling."""
        return bool(self.secret_texts(value))

    def secret_texts(self, value: Any) -> set[str]:
        """The keys and values in this JSON data that hold a secret."""
        texts = set(_texts(value))
        # Most data holds none, and one search of it all is much faster than one for each field.
        return {text for text in texts if self._find(text)} if self._find("\n".join(sorted(texts))) else set()

    def spans_in(self, text: str) -> list[Span]:
        """Where a text holds known secrets."""
        return [(match.start, match.end) for match in self._find(text)]

    def secrets_within(self, value: Any) -> set[str]:
        """The known secrets that this JSON data holds."""
        text = "\n".join(sorted(set(_texts(value))))
        with self._lock:
            return self._search.secrets_in(text) | {derived.packed() for derived in self._derived_in(text)}

    def text(self, text: str) -> str:
        """A message with its secrets masked. A quoted value that holds one is masked whole."""
        known = [(match.start, match.end) for match in self._find(text) if not _is_vocabulary(text, match)]
        spans = [*known, *credentials_in_message(text), *self._quoted_derived(text), *self._quoted_suspects(text)]
        if not spans:
            return text
        wider = [
            (quoted.start() + 1, quoted.end() - 1) for quoted in _QUOTED.finditer(text) if _overlaps(quoted, spans)
        ]
        spans = [span for span in spans if not any(_is_just(text, span, quoted) for quoted in wider)]
        if any(_overlaps(line, spans + wider) for line in _ADDED_LINE.finditer(text)):
            # The server refuses some changes with a diff of its own, which has the secret's old value.
            wider += [line.span(1) for line in _REMOVED_LINE.finditer(text)]
        pieces, shown = [], -1
        for start, end in sorted(spans + wider):
            if start > shown:
                pieces += [text[max(shown, 0) : start], MASK]
            shown = max(shown, end)
        return "".join([*pieces, text[shown:]])

    def text_of_a_chart(self, text: str) -> str:
        """For a chart's notes, in which a suspect word counts also without quotes."""
        return without_suspects(self.text(text), {word for words in self._suspects if text for word in words()})

    def everywhere(self, value: Any) -> Any:
        """JSON data with `text` applied to each of its texts."""
        if isinstance(value, dict):
            return {key: self.everywhere(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.everywhere(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _all_derived(self) -> list[Derived]:
        return [Derived(place, text) for place, texts in self._derived.items() for text in texts]

    def _derived_in(self, text: str) -> list[Derived]:
        return [derived for derived in self._all_derived() if any(spans_of([derived.text], text))]

    def _quoted_derived(self, message: str) -> Iterator[Span]:
        """A message does not tell a value's place, so a derived text counts wherever it is quoted as a value."""
        for quoted in _QUOTED.finditer(message) if self._derived else ():
            with self._lock:
                held = {derived.text for derived in self._derived_in(quoted[0])} - self._public
            if any(len(text) >= SHORTEST or text == quoted[0][1:-1] for text in held):
                yield quoted.start() + 1, quoted.end() - 1

    def _quoted_suspects(self, message: str) -> Iterator[Span]:
        if self._suspects:
            spans = [(quoted.start() + 1, quoted.end() - 1) for quoted in _QUOTED.finditer(message)]
            spans += [number.span(1) for number in _REFUSED_NUMBER.finditer(message)]
            yield from ((start, end) for start, end in spans if self.is_suspect(message[start:end]))

    def _find(self, text: str) -> list[Match]:
        with self._lock:
            found = [match for match in self._search.find(text) if not self._is_public(text, match)]
        in_urls = (url.span(1 if url[1] else 2) for url in URL_CREDENTIAL.finditer(text) if MASK not in url[0])
        return found + [Match(start, end, "") for start, end in in_urls]

    def _is_public(self, text: str, match: Match) -> bool:
        """Whether the match is a public name, or a part of one."""
        if match.secret.strip() in self._public:
            return True
        found = text[match.start : match.end]
        for name in self._public:
            if found in name and name in text[max(match.end - len(name), 0) : match.start + len(name)]:
                return True
        return False


def _is_vocabulary(text: str, match: Match) -> bool:
    """Whether the match is a word that any message may have, and is not quoted as a value."""
    return match.secret.strip().lower() in VOCABULARY and not text.endswith(('"', "'", "="), 0, match.start)


def is_distinctive(credential: str) -> bool:
    """Whether a value that is secret only by its name is worth a search. `secretKey: password` names an entry."""
    return not is_trivial(credential) and credential.lower() not in VOCABULARY


def _overlaps(found: re.Match[str], spans: list[tuple[int, int]]) -> bool:
    return any(start < found.end() and found.start() < end for start, end in spans)


def _is_just(text: str, span: tuple[int, int], quoted: tuple[int, int]) -> bool:
    """Whether a span adds nothing to a quoted value but the quotes and the punctuation around them."""
    is_near = span[0] < quoted[1] and quoted[0] < span[1]
    return is_near and not (text[span[0] : quoted[0]] + text[quoted[1] : span[1]]).strip("\"':,.()[]{}")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _credentials_inside(secret: str) -> list[str]:
    """A secret may be a URL or a whole configuration file, from which a template takes only the password."""
    named = (secret[start:end] for start, end in credentials_in_field(secret))
    return [*url_credentials(secret), *_json_credentials(secret), *filter(is_distinctive, named)]


def _json_credentials(text: str) -> list[str]:
    """The passwords and tokens inside a secret that is JSON, such as a registry's login."""
    try:
        values = list(named_values(json.loads(text))) if text.startswith("{") else []
    except (ValueError, RecursionError):
        return []
    return [value for names, value in values if is_named_secret(names[-1:]) and is_sensitive(names, value)]


def _entries(section: Any, public: tuple[str, ...]) -> list[tuple[str, Any]]:
    if not isinstance(section, dict):
        return [("", section)]
    return [(str(key), value) for key, value in section.items() if key not in public]


def _decoded(text: Any) -> str | None:
    try:
        return base64.b64decode(text).decode()
    except (ValueError, TypeError):
        return None
