"""Which variables the old version gets, however a repository is laid out."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.offline.old_variables import OldCheckout

from tests.support.dependencies import files_in
from tests.support.platforms import write_files


def checkout(folder, platform, inventory):
    change = folder / "change"
    files = files_in(change, {"size": "new", "ansible_inventory_sources": [str(change / inventory)]})
    files.loader.set_basedir(str(change))
    return OldCheckout(files, str(folder / "main" / platform), str(change / platform))


@pytest.mark.parametrize("platform", ["platform.yml", "platforms/shop/platform.yml"])
@pytest.mark.parametrize("variables", ["group_vars/all.yml", "inventory/group_vars/all.yml"])
@pytest.mark.parametrize(
    ("old_files", "size"),
    [(("inventory", "variables"), "old"), (("inventory",), None), ((), "new")],
    ids=["changed", "added", "a lone platform file"],
)
def test_the_old_version_gets_the_variables_of_its_checkout(tmp_path, platform, variables, old_files, size):
    write_files(tmp_path / "change", {platform: "", "inventory/hosts": "", variables: "size: new"})
    old = {"inventory": {"inventory/hosts": ""}, "variables": {variables: "size: old"}}
    for written in ({platform: ""}, *(old[name] for name in old_files)):
        write_files(tmp_path / "main", written)
    assert checkout(tmp_path, platform, "inventory").with_its_variables(()).variables.get("size") == size


@pytest.mark.parametrize(
    ("new_file", "extra", "size"),
    [("{}", (), "old"), ("{}", ("size",), "new"), ("size: new", ("size",), "new"), ("size: other", (), "new")],
    ids=["an override is removed", "-e", "-e with the same value", "a stronger source"],
)
def test_only_a_stronger_source_overrules_the_old_checkout(tmp_path, new_file, extra, size):
    for folder, text in (("change", new_file), ("main", "size: old")):
        write_files(tmp_path / folder, {"platform.yml": "", "inventory/hosts": "", "group_vars/all.yml": text})
    assert checkout(tmp_path, "platform.yml", "inventory").with_its_variables(extra).variables["size"] == size


@pytest.mark.parametrize("inventory", ["inventory", "inventory/hosts"])
@pytest.mark.parametrize(("old", "changed"), [("a size=1", ["inventory/hosts"]), ("a size=2", [])])
def test_a_changed_inventory_file_is_named(tmp_path, monkeypatch, inventory, old, changed):
    write_files(tmp_path / "change", {"platform.yml": "", "inventory/hosts": "a size=2"})
    write_files(tmp_path / "main", {"platform.yml": "", "inventory/hosts": old})
    monkeypatch.chdir(tmp_path / "change")
    assert checkout(tmp_path, "platform.yml", inventory).changed_inventories() == changed
