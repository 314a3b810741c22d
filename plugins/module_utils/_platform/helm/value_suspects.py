# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The values that a chart's text gives no reason to think that it reads. It is pure, and proves nothing."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from ..._client.objects import dig
from ..._manifests.reader import read_values
from ..._readiness.status import mappings
from ..._values import nearest
from ..model.fields import leaves
from .chart import Chart
from .traits import Traits

Path = tuple[str, ...]

_ABSOLUTE = re.compile(rb"\.Values((?:\.\w+)+)")
_SUBCHART = re.compile(r"charts/[^/]+/(?=Chart\.yaml$)")
#: People keep YAML anchors under such keys.
_FOR_ANCHORS = ("x-", "_", ".")


class ChartText:
    """A chart or a subchart: its defaults, the values that its templates name, and its own subcharts."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files

    @cached_property
    def metadata(self) -> Any:
        return self._read("Chart.yaml")

    @cached_property
    def defaults(self) -> Any:
        return self._read("values.yaml")

    @cached_property
    def subcharts(self) -> dict[str, ChartText]:
        """By the key under which each gets its values."""
        found: dict[str, ChartText] = {}
        for folder in (match[0] for match in map(_SUBCHART.match, self._files) if match):
            inner = {path.removeprefix(folder): data for path, data in self._files.items() if path.startswith(folder)}
            subchart = ChartText(inner)
            name = dig(subchart.metadata, "name")
            keys = [entry.get("alias") or name for entry in self._dependencies if entry.get("name") == name]
            found |= dict.fromkeys(map(str, keys or [name]), subchart)
        return found

    @cached_property
    def named(self) -> set[Path]:
        """The paths that its templates spell out, and those that switch its subcharts on."""
        own = (data for path, data in self._files.items() if not path.startswith(("charts/", "crds/")))
        texts = {path.decode() for data in own for path in _ABSOLUTE.findall(data)}
        for entry in self._dependencies:
            texts.update(path.strip() for path in str(entry.get("condition") or "").split(","))
            texts.update(f"tags.{tag}" for tag in entry.get("tags") or [])
        return {tuple(text.strip(".").split(".")) for text in texts}

    @cached_property
    def read_by_field(self) -> set[Path]:
        """The maps of which the templates name a field."""
        return {path[:end] for path in self.named for end in range(1, len(path))}

    @cached_property
    def _dependencies(self) -> list[dict[str, Any]]:
        return [*mappings(self.metadata, "dependencies"), *mappings(self._read("requirements.yaml"), "dependencies")]

    def _read(self, path: str) -> Any:
        return read_values(self._files[path], path, lenient=True) if path in self._files else {}

    def views(self, path: Path) -> Iterator[tuple[ChartText, Path]]:
        """Each chart that sees the value at this path, and the path by which it does."""
        yield self, path
        for key, subchart in self.subcharts.items() if path else ():
            if path[0] in (key, "global"):
                yield from subchart.views(path[1:] if path[0] == key else path)


class Suspects:
    """Compares a component's values with its chart."""

    def __init__(self, chart: Chart, values: Mapping[str, Any]) -> None:
        self._chart, self._values, self._text = chart, values, ChartText(chart.files)
        # A value may be a template that reads another.
        self._in_values = json.dumps(values).encode()
        self._named_in_values = [tuple(path.decode().split(".")[1:]) for path in _ABSOLUTE.findall(self._in_values)]

    def paths(self) -> list[Path]:
        """The outermost keys that neither the defaults nor the templates have."""
        return [path for path in self._unknown((), self._values) if not self._may_be_read_elsewhere(path[-1])]

    def is_word_of_templates(self, key: str) -> bool:
        """Whether any template has this key as a field or in quotes, whatever of."""
        return any(_mentions(text, key) for text in self._templates)

    def is_taken_whole(self, path: Path) -> bool:
        """Whether the templates name this map, and none of its fields."""
        return any(inner in text.named and inner not in text.read_by_field for text, inner in self._text.views(path))

    def hint(self, path: Path) -> str:
        """The default that was probably meant: one beside it that is spelt nearly so, or else one further in."""
        beside = [default for default in self._defaults_at(path[:-1]) if isinstance(default, dict)]
        first, *inner = path[-1].split(".")
        if inner and any(first in default for default in beside):  # several keys in one, as `helm --set` takes them
            return ".".join((*path[:-1], ": {".join((first, *inner)))) + ": ..." + "}" * len(inner)
        if match := nearest(path[-1], {str(key) for default in beside for key in default}):
            return ".".join((*path[:-1], match))
        places = {
            keys[: keys.index(path[-1]) + 1] for old in beside for keys, _value in leaves(old) if path[-1] in keys
        }
        shallowest = [place for place in places if len(place) == min(map(len, places))]
        return ".".join(map(str, (*path[:-1], *shallowest[0]))) if len(shallowest) == 1 else ""

    def _unknown(self, parent: Path, values: Mapping[str, Any]) -> Iterator[Path]:
        for key, value in values.items():
            path = (*parent, key)
            if value is None or not isinstance(key, str) or (not parent and key.startswith(_FOR_ANCHORS)):
                continue
            if not self._is_known(path):
                yield path
            elif isinstance(value, Mapping) and self._has_fields(path) and not self._is_switched_off(parent):
                yield from self._unknown(path, value)

    def _is_known(self, path: Path) -> bool:
        def is_default(text: ChartText, inner: Path) -> bool:
            parent = dig(text.defaults, *inner[:-1])
            return not inner or (isinstance(parent, dict) and inner[-1] in parent)

        return (
            any(is_default(text, inner) for text, inner in self._text.views(path))
            or any(inner in text.named or inner in text.read_by_field for text, inner in self._text.views(path))
            or any(path[-len(named) :] == named or named[: len(path)] == path for named in self._named_in_values)
        )

    def _has_fields(self, path: Path) -> bool:
        """A map without defaults, of which no template names a field, is free-form."""
        has_defaults = any(default and isinstance(default, dict) for default in self._defaults_at(path))
        return has_defaults or any(not inner or inner in text.read_by_field for text, inner in self._text.views(path))

    def _is_switched_off(self, path: Path) -> bool:
        """Nothing in a feature that is off does anything, so a rendering could not tell a misspelt key from another."""
        switch = (*path, "enabled")
        settings = [dig(self._values, *switch), *self._defaults_at(switch)]
        return bool(path) and next((setting for setting in settings if setting is not None), None) is False

    def _defaults_at(self, path: Path) -> list[Any]:
        return [dig(text.defaults, *inner) for text, inner in self._text.views(path)]

    def _may_be_read_elsewhere(self, key: str) -> bool:
        """Whether a template may read the key, as inside a `with`, to an effect that no offline rendering shows."""
        for text in (_ABSOLUTE.sub(b"", text) for text in self._templates if _mentions(text, key)):
            traits = Traits([text])
            if _mentions(text, key) and (traits.reads_the_cluster or traits.reads_the_release or traits.may_draw):
                return True
        unrendered = (data for path, data in self._chart.files.items() if re.search(r"/NOTES\.txt$|/tests/", path))
        return any(_mentions(_ABSOLUTE.sub(b"", text), key) for text in unrendered)

    @cached_property
    def _templates(self) -> list[bytes]:
        defaults = {data for path, data in self._chart.files.items() if path.endswith("values.yaml")}
        return [text for text in self._chart.templates if text not in defaults]


def _mentions(text: bytes, key: str) -> bool:
    word = key.encode(errors="replace")
    return word in text and bool(re.search(rb"\.%s\b|\"%s\"" % (re.escape(word), re.escape(word)), text))
