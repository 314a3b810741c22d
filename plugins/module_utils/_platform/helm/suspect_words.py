# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the words in a chart's objects and notes that stand nowhere in its files or its plain values.

If the chart has got a secret, it may have made these words of it. Finding them takes no rendering, so they serve where
none can tell: for what a chart has looked up, and for messages that must go out at once.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ..._client.objects import Object, key_of
from ..._errors import SlipwayError
from ..._redaction import Redactor
from ..._secrets.comparison import shown_fields, words_in
from ..plan.rendered import RenderedPlatform
from .manifest import bodies_of, parse_release
from .other_secrets import OtherSecrets
from .program import RenderRequest
from .release import Release, RenderedRelease
from .source import ChartSource
from .state import possible_secrets
from .stored_chart import stored_request


def mask_in_messages(rendered: RenderedPlatform, redactor: Redactor) -> None:
    """From now on no error, warning or progress line quotes a suspect word of one of these charts."""
    for source in rendered.sources.values():
        if isinstance(source, ChartSource):
            redactor.add_suspects(_LatestSuspects(source, redactor))


class _LatestSuspects:
    """Gives the suspect words of a chart's latest rendering, and finds them once for each rendering."""

    def __init__(self, source: ChartSource, redactor: Redactor) -> None:
        self._source, self._redactor = source, redactor
        self._found: tuple[object, set[str]] = (None, set())

    def __call__(self) -> set[str]:
        release = self._source.release
        if (manifest := release.manifest) is not self._found[0]:
            has_secrets = possible_secrets(release.sources_of_secrets())
            self._found = manifest, suspects_of(release, self._redactor) if has_secrets else set()
        return self._found[1]


def suspects_of(release: Release, redactor: Redactor) -> set[str]:
    stored: dict[str, Any] = {"name": release.name, "namespace": release.namespace}
    with suppress(SlipwayError):
        stored |= release.for_helm()
    request = release.request if isinstance(release, RenderedRelease) else stored_request(stored, None)
    # A revision tells the objects of the manifest from those of crds/ only if they have Helm's marks.
    bodies = [document.body for document in [*(release.manifest or release.documents), *release.hooks]]
    notes = stored.get("info", {}).get("notes") or ""
    return _suspects(request, bodies, notes, redactor) - words_in([json.dumps(release.patches, ensure_ascii=False)])


def former_suspects(stored: Mapping[str, Any], present: Release | None, redactor: Redactor) -> set[str]:
    """For one of Helm's stored releases."""
    return _suspects(stored_request(stored, present), bodies_of(parse_release(dict(stored), {})), "", redactor)


def _suspects(request: RenderRequest, bodies: list[Object], notes: str, redactor: Redactor) -> set[str]:
    """A chart may change the case of a plain word. A name shows anyway."""
    plain = OtherSecrets(request, bodies, redactor).plain_words() | words_in(key_of(body).name for body in bodies)
    folded = set(map(str.casefold, plain))
    return {word for word in words_of(bodies) | words_in([notes]) if word.casefold() not in folded}


def words_of(bodies: Iterable[Object]) -> set[str]:
    return words_in(field.text for body in bodies for field in shown_fields(body))
