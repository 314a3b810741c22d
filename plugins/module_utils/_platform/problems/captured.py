# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Answers the rules' questions from a capture."""

from __future__ import annotations

from collections.abc import Collection

from ..._client.objects import Key
from ..model.capture import Capture
from ..model.kinds import HOLD_DATA, VOLUME
from ..model.marks import keeping_annotation
from .existing import classes_offered

_STORAGE_CLASS = ("storage.k8s.io", "StorageClass")


class CapturedCluster:
    """What is Existing on a captured cluster.

    What the platform itself has installed there counts only if a prune would leave it, as it leaves data.
    """

    def __init__(self, capture: Capture, platform: str) -> None:
        self._capture = capture.without(platform)
        self._lasting = {
            it.key for it in capture.objects if it.key.group_kind in HOLD_DATA or keeping_annotation(it.body)
        }

    def has(self, key: Key) -> bool | None:
        return key in self._lasting or self._capture.exists(key)

    def serves(self, group: str, kind: str) -> bool | None:
        if any((it.group, it.kind) == (group, kind) for listed in self._capture.apis.values() for it in listed):
            return True
        return None if any((gap.group, gap.kind) == (group, "") for gap in self._capture.unlisted) else False

    def entries_of(self, key: Key) -> Collection[str] | None:
        return () if self.has(key) is False else None

    def storage_classes(self) -> Collection[str] | None:
        kinds = (_STORAGE_CLASS, VOLUME)
        if not all(map(self._capture.has_listed, kinds)):
            return None
        classes, volumes = ([obj.body for obj in self._capture.of_kind(kind)] for kind in kinds)
        return classes_offered(classes, volumes)
