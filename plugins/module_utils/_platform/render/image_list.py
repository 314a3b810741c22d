# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Every image that objects name, also outside their Pod templates. It is pure.

An operator gets the images that it starts from its arguments, its variables, its configuration or a custom resource.
No schema marks those, so they are told by their form and by the name that they stand under. A token can
have that form too, so what a plan would mask is never taken for an image.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..._client.objects import Object, key_of
from ..._readiness.paths import Keys
from ..._redaction import Redactor, mask_fields
from ..._secrets.names import names_credential, words_of
from ..model.fields import path_text
from ..model.kinds import CRD, SECRET
from .images import full_name, images_in, is_mirrored, mirrored

_DIGEST = r"@sha\d+:[0-9a-f]+"
_PATH = r"(?:[a-z0-9][a-z0-9.-]*:\d+/)?[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*"
_TAG = rf"(?::\w(?:[\w.-]*\w)?(?:{_DIGEST})?|{_DIGEST})"
_END = r"(?![\w/:@$-]|\.\w)"
_ANY, _TAGGED = re.compile(rf"{_PATH}{_TAG}?"), re.compile(_PATH + _TAG)
# Under any name and inside any text, an image can be told from an address only by its registry and its tag.
_WITH_REGISTRY = re.compile(rf"(?<![\w./:@-])[a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?(?:/[a-z0-9._-]+)+{_TAG}{_END}")
# A whole argument or value needs no registry, if its tag cannot be the port of `namespace/service:port`.
_WITH_VERSION = re.compile(rf"((?=[^:]*/|[^/]*:\d+/){_PATH}(?=:v?\d+\.\d|:v\d|:latest$|.*@sha){_TAG})")
# In a script or a file of settings: `--engine-image x:1`, `IMAGE=x:1` and `"image": "x:1"`.
_SETTING = re.compile(rf"""(?<![\w.-])([\w.-]{{5,100}})["']?(?:[ \t]*[=:][ \t]*|[ \t]+)["']?({_PATH}{_TAG}){_END}""")
_NAMES_AN_IMAGE = re.compile(r"(?:.* )?\w*images?(?: (?:name|ref|reference|url|uri|override|spec))?")
_DESCRIBES_AN_IMAGE = re.compile(r"\b(?:policy|secrets?|tag|version|digest|registry|prefix|host|server|endpoint)$")
_NO_IMAGE = re.compile(
    r"true|false|none|auto|default|[\d.:]+|ami-[0-9a-f]+|.*\.(?:png|svg|jpe?g|gif|ico|iso|img|qcow2)"
)


class ListedImage(NamedTuple):
    #: As the object names it, which is how it is pulled.
    image: str
    #: The whole name to copy it from.
    source: str
    #: Where its copy belongs. Empty if no mirror fits it.
    mirror: str
    #: Its object and field, if there are mirrors and it is pulled from none of them.
    where: str


def list_images(
    objects: Iterable[Object], mirrors: Mapping[str, str], origins: Mapping[str, str], redactor: Redactor
) -> list[ListedImage]:
    """The objects have been through the mirrors. `origins` has the former name of each image that those changed."""
    listed: dict[str, ListedImage] = {}
    for obj in objects:
        shown, _secret = _lookalikes_by_secrecy(obj, redactor)
        for keys, image in [*images_in(obj), *shown]:
            if is_mirrored(image, mirrors):
                entry = ListedImage(image, full_name(origins.get(image) or _origin(image, mirrors)), image, "")
            else:
                mirror, where = mirrored(image, mirrors), f"{key_of(obj)}: {path_text(keys)}" if mirrors else ""
                entry = ListedImage(image, full_name(image), "" if mirror == image else mirror, where)
            listed.setdefault(image, entry)
    return sorted(listed.values())


def secret_places(objects: Iterable[Object], redactor: Redactor) -> list[str]:
    """The objects and fields that `list_images` passes over, because what looks like an image there is a secret."""
    found = ((obj, keys) for obj in objects for keys, _image in _lookalikes_by_secrecy(obj, redactor)[1])
    return sorted({f"{key_of(obj)}: {path_text(keys)}" for obj, keys in found})


def _lookalikes_by_secrecy(obj: Object, redactor: Redactor) -> tuple[list[tuple[Keys, str]], list[tuple[Keys, str]]]:
    """Those that are still there once the object is masked, and the others."""
    found = list(_lookalikes_in(obj))
    shown = set(_lookalikes_in(mask_fields(obj, redactor))) if found else set()
    return [it for it in found if it in shown], [it for it in found if it not in shown]


def _origin(image: str, mirrors: Mapping[str, str]) -> str:
    """For an image that the user has pointed at a mirror. It stays as it is unless just one source leads there."""
    candidates = (prefix + image[len(mirror) :] for prefix, mirror in mirrors.items() if image.startswith(mirror))
    origins = {full_name(candidate) for candidate in candidates if mirrored(candidate, mirrors) == image}
    return origins.pop() if len(origins) == 1 else image


def _lookalikes_in(obj: Object) -> Iterator[tuple[Keys, str]]:
    """What looks like an image outside a Pod template, such as an operator's argument. No mirror changes it."""
    if key_of(obj).group_kind not in (CRD, SECRET):
        known = dict(images_in(obj))
        yield from dict.fromkeys((keys, image) for keys, image in _found_in(obj, (), "") if keys not in known)


def _found_in(value: Any, keys: Keys, name: str) -> Iterator[tuple[Keys, str]]:
    """`name` is that of the field, the variable or the flag which has the value."""
    if isinstance(value, str):
        yield from ((keys, image) for image in _in_text(value, name))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            before = value[index - 1] if index else None
            is_flag = isinstance(before, str) and re.fullmatch(r"--?[\w.-]+", before)
            yield from _found_in(item, (*keys, index), str(before) if is_flag else name)
    elif isinstance(value, dict):
        image, parts = _from_parts(value, name)
        if image:
            yield (*keys, parts[0]), image
        for key, inner in value.items():
            if key not in parts:
                yield from _found_in(inner, (*keys, key), str(value.get("name", name) if key == "value" else key))


def _from_parts(fields: Mapping[str, Any], name: str) -> tuple[str, list[str]]:
    """An image that is split into fields, as in `image: {repository: …, tag: …}`, and the fields of its name."""
    given = {key: str(value) for key, value in fields.items() if value and isinstance(value, (str, int))}
    is_image = _names_an_image(name)
    own = ("image", "imageName", "baseImage", *(("name", "repository") if is_image else ()))
    last = next((key for key in own if key in given), None)
    if last is None or _TAGGED.fullmatch(given[last]) or "value" in fields:
        return "", []
    parts = [last, *(key for key in ("repository", "registry") if key in given and key != last)]
    tag = next((given[key] for key in ("tag", "imageTag", "version") if key in given), "")
    digest = given.get("digest") or (tag if tag.startswith("sha256:") else "")
    image = "/".join(given[key] for key in reversed(parts))
    image += (f":{tag}" if tag and tag != digest else "") + (f"@{digest}" if digest else "")
    is_whole = _TAGGED.fullmatch(image) or (last == "repository" and _ANY.fullmatch(image))
    return (image, parts) if is_whole else ("", [])


def _in_text(text: str, name: str) -> list[str]:
    if names_credential(name):
        return []
    if flag := re.fullmatch(r"(--?[\w.-]+)=(\S*)", text):
        return _in_text(flag[2], flag[1])
    if _mentions_an_image(name):
        form = _ANY if _names_an_image(name) else _TAGGED
        entries = re.split(r"\s*[,\n]\s*", text.strip().removeprefix("docker://"))
        if all(form.fullmatch(entry) and not _NO_IMAGE.fullmatch(entry) for entry in entries):
            return entries
    if ":" not in text:
        return []
    if whole := _WITH_VERSION.fullmatch(text):
        return [whole[1]]
    settings = _SETTING.findall(text) if "image" in text.lower() else []
    named = [image for key, image in settings if _mentions_an_image(key) and not _NO_IMAGE.fullmatch(image)]
    return [*_WITH_REGISTRY.findall(text), *named]


def _names_an_image(name: str) -> bool:
    """`sidecarImage` and `--image-name` do. Their values need no tag."""
    return "image" in name.lower() and bool(_NAMES_AN_IMAGE.fullmatch(words_of(name)))


def _mentions_an_image(name: str) -> bool:
    """`RELATED_IMAGE_AGENT` does too, but not `imagePullPolicy`."""
    return "image" in name.lower() and not (_DESCRIBES_AN_IMAGE.search(words_of(name)) or names_credential(name))
