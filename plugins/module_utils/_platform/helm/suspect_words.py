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
from ..._secrets.derived import has_suspect_word
from ..plan.rendered import RenderedPlatform
from ..run import Run
from .other_secrets import OtherSecrets
from .program import RenderRequest
from .release import Release, RenderedRelease
from .source import ChartSource
from .state import ChartState, possible_secrets
from .storage import Storage
from .stored_chart import stored_request


def mask_in_messages(rendered: RenderedPlatform, redactor: Redactor) -> None:
    """From now on no error, warning or progress line quotes a suspect word of one of these charts."""
    for source in (it for it in rendered.sources.values() if isinstance(it, ChartSource)):
        if isinstance(source.release, RenderedRelease):
            redactor.add_suspects(_LatestSuspects(source, redactor))
        elif possible_secrets(source.release.sources_of_secrets()):
            # These are found at once, since that takes a request, and a message may be about a request.
            redactor.add_suspects(suspects_of(source.release, redactor).copy)


def mask_delete_hooks(run: Run, state: ChartState, hooks: list[Object]) -> None:
    """A removal has no chart. Helm's release tells which words are plain, and without one all are suspects."""
    if not (hooks and state.release and possible_secrets(state.secrets)):
        return
    storage = Storage(run, *state.release.split("/"))
    stored: dict[str, Any] = {"name": storage.name, "namespace": storage.namespace}
    with suppress(SlipwayError):
        storage.look()
        stored |= storage.read(storage.secrets[-1]) if storage.secrets else {}
    suspects = _suspects(stored_request(stored, None), hooks, "", run.redactor)
    run.redactor.add_suspects(suspects.copy)
    mask_in_diffs(hooks, suspects, run.redactor)


def mask_in_diffs(bodies: Iterable[Object], suspects: set[str], redactor: Redactor) -> None:
    fields = (field for body in bodies if suspects for field in shown_fields(body))
    redactor.add_doubtful(field for field in fields if has_suspect_word(field.text, suspects))


class _LatestSuspects:
    """Gives the suspect words of a chart's latest rendering, and finds them once for each rendering."""

    def __init__(self, source: ChartSource, redactor: Redactor) -> None:
        self._source, self._redactor = source, redactor
        self._found: tuple[object, set[str]] = (None, set())

    def __call__(self) -> set[str]:
        release = self._source.release
        if (manifest := release.manifest) is not self._found[0]:
            self._found = manifest, suspects_of(release, self._redactor) if release.sources_of_secrets() else set()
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


def former_suspects(
    stored: Mapping[str, Any], bodies: list[Object], present: Release | None, redactor: Redactor
) -> set[str]:
    """For one of Helm's stored releases, whose objects and hooks are `bodies`."""
    return _suspects(stored_request(stored, present), bodies, "", redactor)


def _suspects(request: RenderRequest, bodies: list[Object], notes: str, redactor: Redactor) -> set[str]:
    redactor.add_credentials(request.values)
    names = words_in(key_of(body).name for body in bodies)
    return OtherSecrets(request, bodies, redactor).suspects_among((words_of(bodies) | words_in([notes])) - names)


def words_of(bodies: Iterable[Object]) -> set[str]:
    return words_in(field.text for body in bodies for field in shown_fields(body))
