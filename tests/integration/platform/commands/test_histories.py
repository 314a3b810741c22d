"""Seeded random histories of one platform, in which nothing foreign, kept or holding data may be lost.

`make kill-test` plays a hundred.
"""

import os
import random

import pytest
import yaml

from tests.support.objects import (
    claim,
    config_map,
    is_there,
    kept_by_annotation,
    live,
    namespace_object,
    owned_by,
    secret,
)
from tests.support.platforms import component, install, platform, teardown

STEPS = 16


class History:
    """The definition as its authors change it, and what they are entitled to find on the cluster."""

    def __init__(self, proxy, api, widgets, name, folder, seed):
        self.proxy, self.api, self.widgets, self.name, self.folder = proxy, api, widgets, name, folder
        self.chance, self.serial, self.log = random.Random(seed), 0, []
        self.components, self.files, self.emptied = [], {}, set()
        #: Live objects that nothing may ever delete, by kind and name.
        self.precious = {}
        for _ in range(3):
            self.add_component()

    def new_name(self, prefix):
        self.serial += 1
        return f"{prefix}{self.serial}"

    def new_object(self):
        name = self.new_name("o")
        choices = [config_map(name), claim(name), kept_by_annotation(secret(name)), self.widgets.instance(name)]
        obj = self.chance.choice(choices)
        if obj["kind"] == "ConfigMap" and live(self.api, namespace_object(self.name)) and self.chance.random() < 0.5:
            self.protect(self.api.create(config_map(name, self.name, {"theirs": "1"})))
        return obj

    def protect(self, obj):
        self.precious.setdefault((obj["kind"], obj["metadata"]["name"]), obj)

    def found(self, files):
        return list(filter(None, (live(self.api, obj, self.name) for file in files for obj in self.files[file])))

    # What the authors do to the definition.

    def add_component(self):
        files = [f"{self.new_name('f')}.yaml" for _ in range(2)]
        self.files |= {file: [self.new_object(), self.new_object()] for file in files}
        self.components.append({"name": self.new_name("c"), "manifests": files, "wait": False})

    def drop_component(self):
        if len(self.components) > 1:
            self.components.remove(self.chance.choice(self.components))

    def move_or_drop_object(self):
        one, other = self.chance.choice(self.components), self.chance.choice(self.components)
        source, target = (self.files[self.chance.choice(it["manifests"])] for it in (one, other))
        if len(source) > 1 and not one.get("keep"):  # leaving for a component without `keep` would withdraw it
            obj = source.pop()
            target += [obj] if self.chance.random() < 0.5 else []

    def rename(self):
        self.chance.choice(self.components)["name"] = self.new_name("c")

    def switch(self):
        chosen = self.chance.choice(self.components)
        chosen["enabled"] = not chosen.get("enabled", True)

    def keep(self):
        self.chance.choice(self.components)["keep"] = True

    def empty_a_file(self):
        self.emptied.add(self.chance.choice(self.chance.choice(self.components)["manifests"]))

    # What happens on the cluster.

    def others_move_in(self):
        """A stranger's object in our Namespace, and data or a kept object that one of ours owns."""
        if not live(self.api, namespace_object(self.name)):
            return
        self.protect(self.api.create(secret(self.new_name("stranger"), self.name)))
        owners = [it for it in self.found(self.files) if it["kind"] in ("Widget", "ConfigMap")]
        for owner in self.chance.sample(owners, min(len(owners), 1)):
            middle = self.api.create(owned_by(owner, config_map(self.new_name("middle"), self.name)))
            name = self.new_name("owned")
            is_claim = owner["kind"] == "ConfigMap" or self.chance.random() < 0.5
            data = claim(name, self.name) if is_claim else kept_by_annotation(secret(name, self.name))
            # The garbage collector may be slow, so the owner stands in for what it would take.
            for obj in (owner, self.api.create(owned_by(middle, data))):
                self.protect(obj)

    def lose_the_record(self):
        self.api.delete("v1", "ConfigMap", f"slipway.{self.name}", "kube-system")

    def install(self):
        self.run(self.installing)

    def tear_down(self):
        self.run(lambda: teardown(self.proxy, self.name))

    def kill(self):
        """From some write on, the server hears nothing more of the run, not even the freeing of its lock."""
        since, number = len(self.proxy.requests), self.chance.randint(1, 12)
        self.proxy.respond(lambda it: sum(r.is_write for r in self.proxy.requests[since:]) > number, 400, times=None)
        self.chance.choice([self.install, self.tear_down])()
        self.proxy.clear()
        self.api.delete("coordination.k8s.io/v1", "Lease", f"slipway.{self.name}", "kube-system")

    def installing(self):
        for file, objects in self.files.items():
            (self.folder / file).write_text("" if file in self.emptied else yaml.safe_dump_all(objects))
        off = [file for it in self.components if not it.get("enabled", True) for file in it["manifests"]]
        for file in off if self.chance.random() < 0.5 else []:
            (self.folder / file).write_text(f"{{ cannot be read while it is off: {self.files[file]}")
        wanted = self.found(file for it in self.components for file in it["manifests"])
        base = component("base", config_map("base"), create_namespace=True)
        result = install(self.proxy, platform(self.name, self.name, base, *self.components), self.folder)
        self.check(wanted)
        if not result["failed"]:
            kept = [file for it in self.components if it.get("keep") for file in it["manifests"]]
            for obj in self.found(file for file in kept if file not in self.emptied):
                self.protect(obj)
        self.emptied.clear()
        return result

    def run(self, action):
        self.log.append(action()["msg"])
        for obj in self.found(self.files):
            if obj["kind"] in ("PersistentVolumeClaim", "Secret"):
                self.protect(obj)

    def check(self, objects):
        for obj in objects:
            is_same = is_there(self.api, obj) and live(self.api, obj)["metadata"]["uid"] == obj["metadata"]["uid"]
            assert is_same, "\n".join([f"{obj['kind']} {obj['metadata']['name']} was lost after:", *self.log])


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_RUNS", "5"))))
def test_nothing_foreign_kept_or_holding_data_is_lost(proxy, api, widgets, unique, tmp_path, seed):
    history = History(proxy, api, widgets, unique, tmp_path, seed)
    edits = ["add_component", "drop_component", "move_or_drop_object", "rename", "switch", "keep", "empty_a_file"]
    events = [*["install"] * 5, "tear_down", "kill", "kill", "lose_the_record", "others_move_in"]
    middle = [history.chance.choice(history.chance.choice([edits, events])) for _ in range(STEPS)]
    for step in ["install", "others_move_in", *middle, "install", "tear_down"]:
        history.log.append(step)
        getattr(history, step)()
        history.check(history.precious.values())
    assert history.precious and "teardown of platform" in history.log[-1], history.log
    assert not live(api, config_map("base"), unique)
