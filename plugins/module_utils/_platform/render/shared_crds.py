# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A CRD that several components have, as two releases of one chart do. It is pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from ..._client.objects import Key
from ..model.kinds import CRD
from .objects import DesiredObject

Objects = dict[str, list[DesiredObject]]


def with_shared_crds(objects: Objects, lent: Collection[Key]) -> tuple[Objects, list[str]]:
    """Each such CRD gets one owner, which the others borrow it from. Also returns a warning for each that differs.

    `objects` is in install order. `lent` has the CRDs whose owner is not among these components.
    """
    holders: defaultdict[Key, list[tuple[str, DesiredObject]]] = defaultdict(list)
    for name, listed in objects.items():
        for obj in listed:
            if obj.key.group_kind == CRD:
                holders[obj.key].append((name, obj))
    successors: dict[DesiredObject, DesiredObject] = {}
    warnings = []
    for key, found in holders.items():
        # A component that does not offer to share the CRD owns it. Otherwise the first one does.
        unshared = [(name, obj) for name, obj in found if not obj.shared]
        owner, first = (unshared or found)[0]
        for name, obj in found:
            if not obj.shared:
                continue
            if key in lent and first.shared:
                successors[obj] = replace(obj, borrowed=True, create_only=True)
            elif name != owner:
                successors[obj] = replace(first, shared=True, borrowed=True)
                if obj.body["spec"] != first.body["spec"]:
                    warnings.append(f"components {owner} and {name} have different {key}. That of {owner} is used")
    return {name: [successors.get(obj, obj) for obj in listed] for name, listed in objects.items()}, warnings
