# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the records of the other platforms on the cluster claim."""

from __future__ import annotations

from collections.abc import Iterable

from ..._client.errors import Forbidden
from ..._client.objects import Key, Object, key_of
from ..._errors import InputError
from ..._waiting.kinds import resource_or_none
from ..model.kinds import NAMESPACE, namespace_key
from ..model.marks import PLATFORM_LABEL, is_in_use_by, platform_named_on, was_applied_by
from ..render.objects import DesiredObject
from ..run import Run
from . import config_maps
from .format import LEFT


class OtherPlatforms:
    """Answers whether an object belongs to another platform."""

    def __init__(self, run: Run, hint: str | None, home: str) -> None:
        """`home` is the namespace of our own record, and `hint` the one that the user named."""
        self._run = run
        self._hint = hint
        self._home = home
        self._claims: dict[Key, str] = {}
        self.names: set[str] = set()
        #: The claims that hold only if the object's own marks agree, each with the platform and the API version.
        self._doubtful: dict[Key, tuple[str, str]] = {}
        #: What their removals have left in place, each with its platform.
        self.left: dict[Key, str] = {}
        #: The platforms whose records cannot be read.
        self.unreadable: set[str] = set()

    def claiming(self, key: Key) -> str | None:
        """The platform whose record has this object, or uses this Namespace."""
        if doubtful := self._doubtful.get(key):
            platform, api_version = doubtful
            if self._is_marked_by(platform, api_version, key):
                self._claims[key] = platform
            self._doubtful.pop(key, None)
        return self._claims.get(key)

    def _is_marked_by(self, platform: str, api_version: str, key: Key) -> bool:
        run = self._run
        try:
            resource = resource_or_none(run.cluster, api_version, key.kind, run.brief())
            live = resource and run.cluster.get(resource, key.namespace, key.name, run.brief(), metadata_only=True)
        except Forbidden:
            return True
        return was_applied_by(live, platform) if live else False

    def marked_on(self, live: Object) -> str | None:
        """The platform that the object's own marks name. They count because a record may be unreadable or lost."""
        other = platform_named_on(live)
        if other is None or other == self._run.name or self.left.get(key_of(live)) == other:
            return None
        return other if other in self.unreadable or is_in_use_by(live, other) else None

    def holding(self, live: Object) -> str | None:
        return self.claiming(key_of(live)) or self.marked_on(live)

    def refuse_claimed(self, obj: DesiredObject) -> None:
        if (platform := self.claiming(obj.key)) and obj.key.group_kind != NAMESPACE:
            raise InputError(
                f"{obj} belongs to platform {platform}. To move it, first take it out of that one with `keep: true`"
            )

    def refuse_marked(self, live: Object) -> None:
        if not (platform := self.marked_on(live)) or key_of(live).group_kind == NAMESPACE:
            return
        if platform in self.unreadable:
            raise InputError(f"it belongs to platform {platform}, whose record cannot be read. Repair that first")
        raise InputError(
            f"it belongs to platform {platform}, by its label, although no record that this account can read lists it. "
            f"If that platform is gone for good, take the label `{PLATFORM_LABEL}` off the object"
        )

    def read(self, heads: Iterable[Object] | None = None) -> None:
        """Read their records, by default after a new search for them."""
        run = self._run
        claims: dict[Key, str] = {}
        doubtful: dict[Key, tuple[str, str]] = {}
        left: dict[Key, str] = {}
        if heads is None:
            heads = config_maps.find_heads(run.cluster, self._hint, run.brief()).found
        for head in heads:
            platform, home = config_maps.platform_of(head), key_of(head).namespace
            if (platform, home) == (run.name, self._home):
                continue
            self.names.add(platform)
            try:
                entries = config_maps.read(run.cluster, head, run.brief()).listed()
            except config_maps.UnreadableRecord:
                run.warn(f"cannot read the record of platform {platform} in {home}")
                self.unreadable.add(platform)
                entries = []
            listed = [entry for entry in entries if entry.state != LEFT]
            # An object is recorded before it is created, so without a UID only its marks can tell that it exists.
            is_trusted = home in (config_maps.DEFAULT_NAMESPACE, self._home)
            keys = [entry.key for entry in listed if entry.uid and (is_trusted or entry.key.namespace == home)]
            keys += [entry.key for entry in listed if entry.key.group_kind == NAMESPACE]
            doubtful |= {entry.key: (platform, entry.api_version) for entry in listed}
            namespaces = {home, *(entry.key.namespace for entry in listed if entry.key.namespace)}
            label = platform if platform != run.name else f"{platform} (the record in {home})"
            claims |= dict.fromkeys([*keys, *map(namespace_key, namespaces)], label)
            left |= {entry.key: platform for entry in entries if entry.state == LEFT}
        self._claims = claims
        self.left = left
        self._doubtful = {key: claim for key, claim in doubtful.items() if key not in claims}
