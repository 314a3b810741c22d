# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The images in an object's Pod templates, and their mirrors. It is pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..._client.objects import Object, dig, key_of
from ..._readiness.paths import Keys
from ..model.fields import with_value
from ..model.kinds import CRD, SECRET

_HUB = "docker.io"
_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")
_CONTAINERS = ("containers", "initContainers", "ephemeralContainers")
#: Istio replaces `auto` as it admits a Pod.
_STAND_INS = ("", "auto")


def full_name(image: str) -> str:
    """As a container runtime reads it: `nginx` is `docker.io/library/nginx`."""
    first, slash, rest = image.partition("/")
    registry, path = (first, rest) if slash and _is_registry(first) else (_HUB, image)
    registry = _HUB if registry in _HUB_ALIASES else registry
    return f"{registry}/library/{path}" if registry == _HUB and "/" not in path else f"{registry}/{path}"


def _is_registry(word: str) -> bool:
    return "." in word or ":" in word or word == "localhost"


def _meanings(prefix: str) -> list[str]:
    """`bitnami` may be an organisation on Docker Hub, and `nginx` one of its official images."""
    first, slash, rest = prefix.partition("/")
    if not _is_registry(first):
        return [f"{_HUB}/{prefix}", full_name(prefix)]
    registry = _HUB if first in _HUB_ALIASES else first
    return [f"{registry}{slash}{rest}", full_name(prefix)] if slash else [registry, full_name(prefix)]


def mirrored(image: str, mirrors: Mapping[str, str]) -> str:
    """The image's name on its mirror, with the same tag and digest. The longest prefix that fits counts."""
    name = full_name(image)
    fitting = [
        (len(meant), mirror)
        for prefix, mirror in mirrors.items()
        for meant in _meanings(prefix)
        if _has_prefix(name, meant)
    ]
    if not fitting:
        return image
    length, mirror = max(fitting)
    longer_mirrors = {prefix: other for prefix, other in mirrors.items() if len(other) > length}
    if is_mirrored(image, longer_mirrors):
        return image  # it names a mirror already, and that mirror lies under the prefix
    return mirror + name[length:]


def _has_prefix(name: str, prefix: str) -> bool:
    if not name.startswith(prefix):
        return False
    next_character = name[len(prefix) :][:1]
    # After a bare registry, a colon starts a port and not a tag.
    return next_character in ("", "/") or ("/" in prefix and next_character in (":", "@"))


def is_mirrored(image: str, mirrors: Mapping[str, str]) -> bool:
    return any(re.match(rf"{re.escape(mirror)}($|[/:@])", image) for mirror in mirrors.values())


def images_in(obj: Object) -> Iterator[tuple[Keys, str]]:
    """The images of an object's containers and image volumes, wherever a Pod template stands in it."""
    return iter(()) if key_of(obj).group_kind in (CRD, SECRET) else _images(obj, ())


def _images(value: Any, at: Keys) -> Iterator[tuple[Keys, str]]:
    list_name = at[-2] if len(at) >= 2 else None
    if list_name in (*_CONTAINERS, "volumes"):
        inside = ("image", "reference") if list_name == "volumes" else ("image",)
        image = dig(value, *inside)
        if isinstance(image, str) and image not in _STAND_INS:
            yield (*at, *inside), image
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(inner, (dict, list)):
            yield from _images(inner, (*at, key))


def with_mirrors(obj: Object, mirrors: Mapping[str, str]) -> Object:
    for keys, image in list(images_in(obj)):
        obj = with_value(obj, keys, mirrored(image, mirrors))
    return obj
