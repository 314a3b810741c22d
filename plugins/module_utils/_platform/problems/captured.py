# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Answers the rules' questions from a capture."""

from __future__ import annotations

from collections.abc import Collection

from ..._client.objects import Key, key_of
from ..model.capture import Capture
from ..model.kinds import CRD, HOLD_DATA, VOLUME
from ..model.marks import keeping_annotation
from ..render.sources import ComponentSources
from ..render.state import name_of
from .existing import classes_offered

_STORAGE_CLASS = ("storage.k8s.io", "StorageClass")


class CapturedCluster:
    """What is Existing on a captured cluster.

    What the platform itself has installed there counts only if a prune would leave it, as it leaves data and the
    objects of a disabled component.
    """

    def __init__(self, capture: Capture, platform: str, disabled: Collection[ComponentSources]) -> None:
        self._capture = capture.without(platform)
        named = {name_of(key_of(document.body)) for sources in disabled for document in sources.documents}
        # Which objects a disabled chart has is not known, so any of the platform's may be among them.
        is_known = all(sources.complete for sources in disabled)
        self._undecided = set() if is_known else {it.key for it in capture.objects if it.platform == platform}
        self._lasting = {
            it.key
            for it in capture.objects
            if it.key.group_kind in HOLD_DATA or keeping_annotation(it.body) or name_of(it.key) in named
        }

    def has(self, key: Key) -> bool | None:
        return key in self._lasting or (None if key in self._undecided else self._capture.exists(key))

    def serves(self, group: str, kind: str) -> bool | None:
        if any((it.group, it.kind) == (group, kind) for listed in self._capture.apis.values() for it in listed):
            return True
        staying = (key for key in self._lasting | self._undecided if key.group_kind == CRD)
        is_down = any((gap.group, gap.kind) == (group, "") for gap in self._capture.unlisted)
        return None if is_down or any(key.name.partition(".")[2] == group for key in staying) else False

    def entries_of(self, key: Key) -> Collection[str] | None:
        return () if self.has(key) is False else None

    def storage_classes(self) -> Collection[str] | None:
        kinds = (_STORAGE_CLASS, VOLUME)
        if not all(map(self._capture.has_listed, kinds)):
            return None
        if any(key.group_kind in kinds for key in self._undecided):
            return None
        classes, volumes = ([obj.body for obj in self._capture.of_kind(kind)] for kind in kinds)
        return classes_offered(classes, volumes)
