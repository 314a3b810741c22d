# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The instances of a CRD, which must go while their controller runs."""

from __future__ import annotations

from ...._client.deadline import Deadline
from ...._client.objects import Object, is_terminating, key_of
from ...._errors import SlipwayError
from ...._values import counted, shorten
from ...model import marks
from ...model.kinds import covers
from .decisions import RemovalRequest
from .scope import Disposition, RemovalScope


class Instances:
    """The guard for a CRD's instances."""

    def __init__(self, scope: RemovalScope) -> None:
        self._run, self._scope = scope.run, scope

    def inside(self, obj: Object, deadline: Deadline) -> list[Object]:
        return self._scope.search.inside(obj, deadline).objects

    def check(
        self, crds: list[Object], request: RemovalRequest, deadline: Deadline, *, only_strangers: bool = False
    ) -> tuple[list[Object], dict[str, str]]:
        """The instances that go with these CRDs, and by name the reason for each CRD that must stay.

        Raises if some would lose their controller without anybody having said so. `only_strangers` is for CRDs that
        go later, and leaves our own instances to their components.
        """
        going, staying, obstacles, foreign_kinds = [], {}, [], set()
        listed = self._run.each(lambda crd: self.inside(crd, deadline), crds)
        for crd, objects in zip(crds, listed, strict=True):
            groups = self._scope.grouped(objects, deadline)
            discarded = [obj for obj in groups[Disposition.FOREIGN] if covers(request.discard, key_of(obj))]
            own = [obj for obj in groups[Disposition.GOING] if is_terminating(obj) or not only_strangers]
            going += own + discarded
            if kept := groups[Disposition.KEPT]:
                staying[key_of(crd).name] = f"it defines {self._names(kept)}, which is kept. It goes once that has gone"
            if discarded:  # all instances of a CRD have one kind, so `discard` covers all of them
                groups[Disposition.FOREIGN] = []
            foreign_kinds |= {obj["kind"] for obj in groups[Disposition.FOREIGN]}
            for disposition in (Disposition.STAYING, Disposition.CLAIMED, Disposition.FOREIGN):
                obstacles += [f"  {self._scope.describe(obj)} {disposition.value}" for obj in groups[disposition]]
        if obstacles:
            remedy = "Remove them first"
            if foreign_kinds:
                remedy += f", or to destroy what is not ours set {request.discard_setting(foreign_kinds)}"
            whose = "the CRDs that it controls" if only_strangers else "its CRDs"
            heading = f"{whose} still have {counted(len(obstacles), 'instance')}, so it was left in place:"
            raise SlipwayError("\n".join([heading, shorten(obstacles, 20, "\n"), remedy]))
        return going, staying

    def refuse_stranding(self, crds: list[Object], deadline: Deadline) -> None:
        """Refuse to remove the controller of an instance that a guard has left, and that has a finalizer."""
        held = (obj for crd in crds for obj in self.inside(crd, deadline) if obj["metadata"].get("finalizers"))
        reasons = {key_of(obj): self._scope.why_left(key_of(obj)) for obj in held}
        if lines := [f"  {key}: {reason}" for key, reason in reasons.items() if reason]:
            heading = "it was left in place, because these stay and could never be finalized without it:"
            remedy = f'To keep them without their controller, annotate them `{marks.KEEP}: "true"`'
            raise SlipwayError("\n".join([heading, shorten(lines, 20, "\n"), remedy]))

    def _names(self, objects: list[Object]) -> str:
        return shorten(map(self._scope.describe, objects), 5)
