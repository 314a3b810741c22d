# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether an apply had its effect, to judge by the server's answer. It is pure."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._client.objects import Object, dig, key_of
from ..._client.quantities import quantity
from ..._readiness.paths import Keys
from . import fields, fieldsets
from .fields import ABSENT
from .kinds import SERVICE, WORKLOADS
from .marks import CREATED_BY

# The server picks these for a Service, and rightly keeps them.
_ALLOCATED = ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "ipFamilies")


class Mismatch(NamedTuple):
    """A field that an object does not have as the manifest says."""

    #: Its place in the object, whose lists may have more items than the manifest's.
    keys: Keys
    found: Any


def mismatches(body: Object, obj: Object) -> dict[Keys, Mismatch]:
    """The fields of the manifest `body` that `obj` does not have as written, by their place in the manifest."""
    sent = {key: value for key, value in fields.content(body).items() if key != "apiVersion"}
    return dict(_mismatches(sent, obj, (), ()))


def _mismatches(wanted: Any, found: Any, at: Keys, there: Keys) -> Iterator[tuple[Keys, Mismatch]]:
    """`at` is the place in the manifest, and `there` the same place in the object."""
    if wanted == found or wanted in (None, "", {}, []):  # the server may put a default in the place of these
        return
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, value in wanted.items():
            yield from _mismatches(value, found.get(key, ABSENT), (*at, key), (*there, key))
    elif isinstance(wanted, list) and isinstance(found, list):
        yield from _list_mismatches(wanted, found, at, there)
    elif not _is_same_value(wanted, found) or (at == fields.REPLICAS and isinstance(found, int)):  # 0 has no default
        yield at, Mismatch(there, found)


def _list_mismatches(wanted: list[Any], found: list[Any], at: Keys, there: Keys) -> Iterator[tuple[Keys, Mismatch]]:
    """Others may add items, so any item of the same name may be the match. The one at the same index is preferred."""
    for index, item in enumerate(wanted):
        name = dig(item, "name")
        places = [place for place, other in enumerate(found) if dig(other, "name") == name]
        if not places:
            yield at, Mismatch(there, found)
        elif all(any(_mismatches(item, found[place], (), ())) for place in places):
            closest = index if index in places else places[0]
            yield from _mismatches(item, found[closest], (*at, index), (*there, closest))


def _is_same_value(wanted: Any, found: Any) -> bool:
    """The server leaves out or defaults zero values, and respells quantities."""
    if wanted == 0 and (found is ABSENT or not isinstance(wanted, bool)):
        return True
    if isinstance(wanted, dict):
        return found is ABSENT and not any(_mismatches(wanted, {}, (), ()))
    return isinstance(found, str) and quantity(found) is not None and quantity(found) == quantity(wanted)


def is_applied(body: Object, live: Object, manager: str) -> bool:
    """Whether our last apply to this object was of this manifest, as far as the object shows."""
    ours = fieldsets.applied_by(live, manager)
    return bool(ours) and not mismatches(body, live) and _has_all_fields(body, ours)


def _has_all_fields(value: Any, owned: Object) -> bool:
    """Whether a manifest has each field of a field set, apart from the mark that we add at creation."""
    for step, inner in owned.items():
        if step in (".", f"f:{CREATED_BY}"):
            continue
        key = fieldsets.locate(value, step)
        if key is None and not inner:
            return False
        if not _has_all_fields(None if key is None else value[key], inner):
            return False
    return True


def left_over(before: Object, answer: Object, manager: str) -> list[Keys]:
    """The fields that we dropped, and that still have their old value although nobody owns them.

    Most are merely at their default. Only a look at a new object can tell.
    """
    owned = fieldsets.field_set(answer, lambda entry: True)
    places = [*_unowned(answer, fieldsets.applied_by(before, manager), owned, ()), *_pull_policies(before, answer)]
    return [
        keys
        for keys in places
        if (value := fields.value_at(answer, keys)) == fields.counterpart(answer, keys, before)
        and value not in (None, {}, [])
        and not fieldsets.owns(owned, answer, keys)
        and not is_allocated(answer, keys)
    ]


def _unowned(value: Any, old: Object, owned: Object, at: Keys) -> Iterator[Keys]:
    for step, inner in old.items():
        if step == "." or inner == owned.get(step) or (key := fieldsets.locate(value, step)) is None:
            continue
        if inner:
            yield from _unowned(value[key], inner, owned.get(step, {}), (*at, key))
        else:
            yield (*at, key)


def _pull_policies(before: Object, answer: Object) -> Iterator[Keys]:
    """The default of imagePullPolicy depends on the image's tag, and is not worked out again when that changes."""
    if key_of(answer).group_kind not in WORKLOADS or answer["kind"] == "Pod":
        return
    for keys, _policy in fields.leaves(answer["spec"], ("spec",)):
        if keys[-1] != "imagePullPolicy":
            continue
        container = fields.value_at(answer, keys[:-1])
        if _is_latest(container) != _is_latest(fields.counterpart(answer, keys[:-1], before)):
            yield keys


def _is_latest(container: Any) -> bool:
    name = str(dig(container, "image")).rpartition("/")[2]
    return name.partition("@")[0].endswith(":latest") or ":" not in name


def is_allocated(obj: Object, keys: Keys) -> bool:
    """Whether the server has picked this field of a Service, as it does a cluster IP or a node port."""
    is_picked = key_of(obj).group_kind == SERVICE and keys[0] == "spec" and any(key in _ALLOCATED for key in keys)
    return is_picked and fields.value_at(obj, keys) not in ("None", ["None"])


def twins(obj: Object, keys: Keys) -> list[Keys]:
    """The other spellings of a field. The server refills serviceAccountName from serviceAccount, for example."""
    parent, name = fields.value_at(obj, keys[:-1]), keys[-1]
    if not isinstance(name, str) or name not in parent or keys[0] != "spec":
        return []
    alike = (other for other in parent if other != name and (other.startswith(name) or name.startswith(other)))
    return [(*keys[:-1], other) for other in alike if parent[other] in (parent[name], [parent[name]])]
