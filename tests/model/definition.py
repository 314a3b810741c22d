"""The platform as its authors think of it: parts, which become components, and items, which become objects."""

import json
from dataclasses import dataclass, field

from tests.support.ansible import ROOT

SCHEMA = json.loads((ROOT / "docs/platform.schema.json").read_text())
PARTS = ("one", "two", "three")
MAIN, SECOND = "main", "second"


@dataclass
class Item:
    """A few objects that belong together, such as a database's Secret and claim. items.py has the kinds."""

    id: str
    kind: str
    part: str
    edition: int = 1
    traits: dict = field(default_factory=dict)


@dataclass
class Part:
    """A component. Its id stays when it is renamed, or goes to another platform."""

    id: str
    #: definitions, manifests, kustomize or helm.
    source: str = "definitions"
    renames: int = 0
    #: The name of its Helm release, if that is not the component's.
    release: str | None = None
    #: a and b exist before the platform does, and c is the platform's to create.
    namespace: str = "a"
    #: If this is not None, the part comes from an included file.
    prefix: str | None = None
    platform: str = MAIN
    is_listed: bool = True
    keys: dict = field(default_factory=dict)

    @property
    def short_name(self):
        return self.id + "x" * self.renames

    @property
    def name(self):
        return (self.prefix or "") + self.short_name

    @property
    def is_present(self):
        return self.is_listed and self.keys.get("state") != "absent"

    @property
    def is_enabled(self):
        return self.keys.get("enabled", True)


@dataclass
class Definition:
    keys: dict = field(default_factory=dict)
    parts: dict = field(default_factory=dict)
    items: dict = field(default_factory=dict)

    def part(self, part_id):
        """A part exists from its first mention, so that a history stays valid when a step is taken out."""
        return self.parts.setdefault(part_id, Part(part_id))

    def parts_of(self, platform):
        found = (self.parts[it] for it in PARTS if it in self.parts)
        return [it for it in found if it.is_listed and it.platform == platform]

    def items_of(self, part):
        return [it for it in self.items.values() if it.part == part.id]

    def needed_by(self, part):
        """The ids of the parts that are applied before this one, and that it needs directly or not."""
        needed = set()
        earlier = [it for it in self.parts_of(part.platform) if it.id != part.id and _comes_before(it, part)]
        if part.keys.get("needs") == []:
            return needed
        for other in reversed(earlier):
            if other.is_present and other.is_enabled:
                needed.add(other.id)
            if other.keys.get("needs") == [] and part.keys.get("needs") != "*":
                break
        return needed


def _comes_before(one, other):
    return PARTS.index(one.id) < PARTS.index(other.id)
