"""From a seed to a history. It is pure: the same seed gives the same steps, whatever the cluster does."""

import random

from tests.model.bundle import ANNOTATIONS
from tests.model.definition import PARTS, SECOND, Definition
from tests.model.edits import EDITS
from tests.model.objects import CLAIM
from tests.model.templating import WAYS
from tests.model.themes import BEARS_ON, COMPONENT_KEYS, PLATFORM_KEYS, THEMES

_ROUNDS = 4
_PLAIN_SOURCES = ("definitions", "definitions", "definitions", "manifests", "manifests", "kustomize")
_TRAITS = {
    "database": ("password", ("generated", "generated", "drawn", "drawn", "looked_up", "looked_up", "supplied")),
    # An output needs a neighbour that gives it, and SOPS has two kinds of file, so these are drawn more often.
    "confidant": ("way", (*WAYS, "sensitive_output", "sensitive_output", "sops")),
    "application": ("deploys", ("workload", "kept", "claim", "claim-elsewhere")),
}


def generate(seed, rehearsed=False):
    return Author(seed).rehearsed_history() if rehearsed else Author(seed).history()


class Author:
    """It keeps a definition of its own, so that most of its steps are about something that is there."""

    def __init__(self, seed):
        self.chance, self.steps, self.definition = random.Random(seed), [], Definition()
        themes = list(THEMES.values())
        self.theme, self.side_theme = themes[seed % len(themes)], self.chance.choice(themes)
        self.parts = PARTS[: self.chance.choice(self.theme.parts)]
        anywhere = self.chance.choice([*COMPONENT_KEYS, *PLATFORM_KEYS])
        self.keys = [self.chance.choice(self.theme.keys), self.chance.choice(self.theme.keys), anywhere]
        self.keys.append(self.chance.choice(self.side_theme.keys))
        self.has_second_platform = False

    def history(self):
        self._begin()
        for _round in range(_ROUNDS):
            for _move in range(self.chance.choice((1, 2, 2, 3))):
                getattr(self, self._from_themes("moves"))()
            if self._sometimes(0.3):
                self.key()
            run = self._from_themes("runs")
            if run == "rollback" and self._sometimes(0.7):
                self.install()
            getattr(self, run)()
        self.teardown(is_last=True)
        return self.steps

    def rehearsed_history(self):
        """It has one change, since a rehearsal starts two control planes."""
        self._begin()
        for _move in range(self.chance.choice((3, 4, 5))):
            getattr(self, self._from_themes("moves"))()
        self.bump()
        options = self._maybe(0.15, flaw=self.chance.choice(("first", "last", "empty")))
        options |= self._maybe(0.1, prune=False) | self._maybe(0.2, discard=[CLAIM])
        self._do("install", rehearse=True, review="compare", **options)
        return self.steps

    def _begin(self):
        if self._sometimes(0.1):
            self._do("set_key", key="record_namespace", value=True)
        for part in self.parts:
            self.source(part)
        is_spread = self._sometimes(0.7)
        for place, kind in enumerate(self.theme.kinds):
            if len(self.theme.kinds) <= 2 or self._sometimes(0.7):
                self.add(kind, self.parts[place * len(self.parts) // len(self.theme.kinds)] if is_spread else None)
        self.add(self.chance.choice(self.side_theme.kinds))
        for key in dict.fromkeys(self.keys):
            if self._sometimes(0.6 if key in BEARS_ON else 0.35) and key not in ("enabled", "state"):
                self.key(key)
        if "own_namespace" in self.theme.moves:
            self.own_namespace()
        if "precede" in self.theme.moves and self._sometimes(0.3):
            self.precede()
        self._do("install", **self._maybe(0.15, review="approve"))

    def _do(self, name, **arguments):
        self.steps.append({"do": name, **arguments})
        if name in EDITS:
            EDITS[name](self.definition, **arguments)

    def _sometimes(self, share):
        return self.chance.random() < share

    def _maybe(self, share, **options):
        return options if self._sometimes(share) else {}

    def _from_themes(self, pool):
        return self.chance.choice(getattr(self.theme if self._sometimes(0.75) else self.side_theme, pool))

    def _item(self, *kinds):
        found = [it.id for it in self.definition.items.values() if not kinds or it.kind in kinds]
        return self.chance.choice(found or ["nothing"])

    def _part(self, *kinds):
        """Mostly one that has such items."""
        item = self.definition.items.get(self._item(*kinds))
        return item.part if item and self._sometimes(0.8) else self.chance.choice(self.parts)

    def _traits(self, kind):
        name, values = _TRAITS.get(kind, (None, ()))
        return {"extra": self._sometimes(0.4), **({name: self.chance.choice(values)} if name else {})}

    # Edits of the definition.

    def add(self, kind=None, part=None):
        kind = kind or self._from_themes("kinds")
        item, part = f"{kind}{len(self.steps)}", part or self.chance.choice(self.parts)
        self._do("add", item=item, kind=kind, part=part, **self._traits(kind))
        return item

    def drop(self):
        self._do("drop", item=self._item())

    def bump(self):
        for item in self.definition.items:
            if self._sometimes(0.6):
                self._do("bump", item=item)

    def alter(self):
        if item := self.definition.items.get(self._item()):
            traits = self._traits(item.kind) if item.kind in _TRAITS else {"extra": not item.traits["extra"]}
            if item.kind != "application":
                self._do("alter", item=item.id, **traits)
            if item.kind == "database":
                self._make_way_for_a_password(item)

    def annotate(self):
        self._do("alter", item=self._item(), annotation=self.chance.choice([*ANNOTATIONS, None]))

    def key(self, key=None):
        """Switches a key on if it is off, and off if it is on."""
        key = key or self.chance.choice(self.keys)
        is_platforms = key in PLATFORM_KEYS and (key not in COMPONENT_KEYS or self._sometimes(0.5))
        where = {} if is_platforms else {"part": self._part(*BEARS_ON.get(key, ()))}
        keys = self.definition.keys if is_platforms else self.definition.part(where["part"]).keys
        value = None if key in keys else self.chance.choice((PLATFORM_KEYS if is_platforms else COMPONENT_KEYS)[key])
        self._do("set_key", key=key, value=value, **where)

    def source(self, part=None):
        is_chart = self._sometimes(self.theme.charts)
        self._do("source", part=part or self._part(), to="helm" if is_chart else self.chance.choice(_PLAIN_SOURCES))

    def move(self):
        self._do("move", item=self._item(), to=self.chance.choice(PARTS))

    def rename(self):
        self._do("rename", part=self._part(), **self._maybe(0.5, same_release=True))

    def relocate(self):
        part = self._part()
        self._do("relocate", part=part, namespace="b" if self.definition.part(part).namespace == "a" else "a")

    def own_namespace(self):
        """Few histories have one, because Kubernetes takes five seconds to delete a Namespace."""
        self._do("relocate", part=self._part(), namespace="c")

    def include(self):
        self._do("include", part=self._part(), prefix=self.chance.choice(("", "new-", "new-", None)))

    def list_part(self):
        part = self._part()
        self._do("list_part", part=part, listed=not self.definition.part(part).is_listed)

    def split(self):
        """The recipe of docs/guides/migrating.md for handing a component to another platform."""
        part = self._part()
        if len(self.parts) > 1 and not self.has_second_platform:
            self.has_second_platform = True
            self._do("set_key", key="keep", value=True, part=part)
            self._do("install")
            self._do("hand_to_second_platform", part=part)
            self._do("install")
            self._do("set_key", key="adopt", value=True, part=part)
            self._do("install", of=SECOND, **self._maybe(0.3, review="compare"))

    # What others do.

    def hand_edit(self):
        item = self._item("settings", "web", "client", "database", "confidant", "application")
        self._do("hand_edit", item=item, how=self.chance.choice(("tune", "tune", "add", "delete")))

    def precede(self):
        item = self.definition.items[self.add(self.chance.choice(("settings", "settings", "disk", "database")))]
        self._do("precede", item=item.id)
        if item.kind == "database":  # its password is in the way
            self._do("set_key", key="adopt", value=True, part=item.part)
            self._make_way_for_a_password(item)

    def _make_way_for_a_password(self, item):
        """Otherwise each later install may be refused, for putting a generated value over another."""
        if self._sometimes(0.7):
            self._do("install", **self._review())
            self._do("install", rotate=item.part)

    def move_in(self):
        self._do("move_in", item=self._item(), what=self.chance.choice(("secret", "claim", "kept")))

    def restore(self):
        self._do("restore")

    def lose_record(self):
        self._do("lose_record")

    def rotation(self):
        self._do("rotate_generated", item=self._item("database"))

    def change_password(self):
        self._do("change_password", item=self._item("database"))

    def helm(self):
        if self.steps[-1]["do"] in EDITS:
            self._do("install")
        self._do("helm", part=self._part(), command=self.chance.choice(("upgrade", "rollback", "uninstall")))

    # Runs.

    def _review(self):
        return self._maybe(0.3, review=self.chance.choice(("compare", "approve")))

    def install(self, **options):
        options |= self._maybe(0.08, only=self._part()) | self._maybe(0.05, prune=False)
        options |= self._maybe(0.12, discard=[CLAIM]) | self._maybe(0.05, force_conflicts=True)
        if self.has_second_platform:
            options |= self._maybe(0.3, of=SECOND)
        self._do("install", **options, **self._review())

    def rotating_install(self):
        self.install(rotate=self._part("database"))

    def failure(self):
        self.install(flaw=self.chance.choice(("first", "last", "last", "last", "empty")))
        if self._sometimes(0.4):
            self.rollback()

    def rollback(self, **options):
        if self._sometimes(0.2):
            self.hand_edit()
        options |= self._maybe(0.25, back=self.chance.randint(1, 3)) | self._maybe(0.05, only=self._part())
        self._do("rollback", **options, **self._maybe(0.08, discard=[CLAIM]), **self._review())

    def teardown(self, is_last=False, **options):
        options |= self._maybe(0.2, discard=[CLAIM]) | self._maybe(0.1, adopted=True)
        options |= self._maybe(0.6, confirm=True) | self._maybe(0.25, with_file=True)
        options |= self._maybe(0.1, skip_delete_hooks=True) | ({} if is_last else self._maybe(0.2, only=self._part()))
        self._do("teardown", **options, **self._review())

    def kill(self):
        """A run is killed, and is mostly run again."""
        run = getattr(self, self.chance.choice(("install", "install", "rollback", "teardown")))
        run(kill=self.chance.randint(1, 14))
        if self._sometimes(0.6):
            self.steps.append({name: it for name, it in self.steps[-1].items() if name not in ("kill", "review")})

    def late_approval(self):
        self._do("plan")
        self.chance.choice((self.key, self.key, self.hand_edit, self.bump, self.move_in))()
        self._do("install_as_planned")

    def old_job(self):
        self._do("install")
        self._do("plan")
        self.key()
        self._do("install")
        self._do("install_as_planned", old_files=True)

    def pull_request(self):
        self._do("pull_request")
