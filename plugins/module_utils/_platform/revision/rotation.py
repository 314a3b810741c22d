# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A rollback across the rotation of a generated value. The objects keep the present value, which the data now has."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ..._client.errors import Forbidden
from ..._client.objects import Key, Object, key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._redaction import is_secret
from ..model import fields, texts
from ..render.sources import ComponentSources
from ..run import Run
from ..store.format import Record
from ..store.generated import read_values
from ..store.history.manifest import Listing, RevisionReader
from .values import INSTALL_INSTEAD, Latest, with_present_values

#: A hash in the form of crypt, SCRAM or LDAP, or in hexadecimal. An image's digest is none.
_HASH = re.compile(r"\$\w+\$\S{8}|SCRAM-|\{S?SHA\}|(?<![:0-9a-f])[0-9a-f]{32}")


class Rotation:
    """Puts the present generated values into the components of a revision."""

    def __init__(
        self,
        run: Run,
        record: Record,
        home: str,
        reader: RevisionReader,
        latest: Mapping[str, Listing],
        notes: list[str],
    ) -> None:
        """`latest` has the components of the newest revision. A note is added to `notes` for each value that stays."""
        self._run = run
        self._record = record
        self._home = home
        self._reader = reader
        self._latest = latest
        self._notes = notes

    def applied_to(self, component: str, sources: ComponentSources) -> ComponentSources:
        if not self._record.generated:
            return sources
        try:
            rotated = with_present_values(sources, "generated", self._present, lambda: Latest({}, {}))
            if "generated" not in sources.values:
                return self._with_latest_secrets(sources)
            if rotated is not sources:
                self._refuse_derived(rotated)
        except InputError as error:
            raise InputError(f"component {component}: {error}") from error
        for name, value in rotated.values["generated"].items():
            if value != sources.values["generated"][name]:
                self._notes.append(f"component {component} keeps the present {name}, which has been rotated since")
        return rotated

    @cached_property
    def _present(self) -> dict[str, str]:
        """The generated values of today. One that was removed for a rotation comes from the newest revision."""
        values: dict[str, str] = {}
        for listing in self._latest.values():
            values |= listing.get("values", {}).get("generated", {})
        with suppress(Forbidden):
            values |= read_values(self._run, self._home)
        self._run.redactor.add_vaulted(values.values())
        renamed = self._record.generated.get("renamed", {})
        return values | {old: values[new] for old, new in renamed.items() if new in values}

    @cached_property
    def _latest_objects(self) -> dict[Key, Object]:
        return {key_of(obj): obj for listing in self._latest.values() for obj in self._reader.content(listing).objects}

    def _refuse_derived(self, sources: ComponentSources) -> None:
        """Refuse if a Secret's value or a hash has changed too, since it may have been made from the old password."""
        values = sources.values["generated"].values()
        drawn = {keys[-1] for _name, keys, _slot in sources.given["stored"].get("drawn", [])}
        for obj in (document.body for document in sources.documents):
            latest = self._latest_objects.get(key_of(obj), obj)
            if latest == obj:
                continue
            explained = {keys for value in values for keys in texts.places_of(obj, value)}
            for keys, text in texts.values_in(obj):
                is_setting = keys[0] == "data" or keys[-1] == "value"
                may_be_derived = is_setting and (is_secret(obj) or _HASH.search(str(text)))
                is_unexplained = keys not in explained and keys[-1] not in drawn and "-----BEGIN" not in str(text)
                if may_be_derived and is_unexplained and texts.value_at(latest, keys, obj) not in (None, text):
                    raise InputError(
                        f"a generated value was rotated since, and {fields.path_text(keys)} of {key_of(obj)} may have "
                        f"been made from the old one. {INSTALL_INSTEAD}"
                    )

    def _with_latest_secrets(self, sources: ComponentSources) -> ComponentSources:
        """For a revision that does not say which values it used: a field that now holds one stays as it is."""
        documents = [
            Document(self._with_latest_secrets_in(document.body), document.place) for document in sources.documents
        ]
        return replace(sources, documents=documents)

    def _with_latest_secrets_in(self, body: Object) -> Object:
        latest = self._latest_objects.get(key_of(body), body)
        if latest == body:
            return body
        for value in self._present.values():
            for keys in texts.places_of(latest, value):
                old = texts.value_at(body, keys, like=latest)
                lacks_value = isinstance(old, str) and texts.replacer({value: ""})(old) == old
                if lacks_value:
                    body = self._keeping(body, old, texts.value_at(latest, keys), value)
        return body

    def _keeping(self, body: Object, old_text: str, new_text: str, value: str) -> Object:
        """Puts the present `value` into the body, in the place of what `old_text` has where `new_text` has `value`."""
        start = new_text.find(value)
        slot = texts.Slot.of(new_text, start, start + len(value)) if start >= 0 else texts.Slot()
        if not (old := slot.value_in(old_text)):
            return body
        self._notes.append(f"{key_of(body)} keeps the generated value that it has now")
        return texts.replaced(body, {old: slot.value_in(new_text)})
