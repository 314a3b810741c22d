"""What SOPS has encrypted reaches the cluster, and shows nowhere else, even in a run that has no key."""

import json
import os

import yaml

from tests.support import sops
from tests.support.ansible import run_playbook
from tests.support.charts import write_chart
from tests.support.objects import config_map, live
from tests.support.platforms import fails, install_file, platform, record_of, rollback, succeeds, teardown, write_files

SHOWING = {"diff": True}
FROM_VALUES = config_map("charted", data={"slogan": "{{ .Values.slogan }}"})


def files_with(edition, **metadata):
    settings = config_map("settings", data={"motto": f"swordfish-{edition}", "colour": f"blue-{edition}"}, **metadata)
    return {
        "settings.yaml": sops.encrypted(yaml.safe_dump(settings), "--encrypted-regex=^motto$"),
        "secrets.json": sops.encrypted(json.dumps({"slogan": f"swordfish-also-{edition}"}), form="json"),
    }


def definition_in(folder, name, namespace, **keys):
    write_chart(folder / "chart", {"a.yaml": [FROM_VALUES]})
    charted = {"name": "charted", "helm": {"chart": "chart", "values_files": ["secrets.json"]}}
    return platform(name, namespace, {"name": "plain", "manifests": ["settings.yaml"], **keys}, charted)


def test_no_run_shows_a_value_with_or_without_the_key(sandbox, api, namespace, unique, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{sandbox.bin_dir}{os.pathsep}{sops.environment()['PATH']}")
    monkeypatch.setenv("SOPS_AGE_KEY", sops.age_key().private)
    definition = definition_in(tmp_path, unique, namespace)

    def put(files, definition=definition, **options):
        return install_file(sandbox, tmp_path, definition, files, **SHOWING, **options)

    def stored():
        return [live(api, config_map(name), namespace)["data"] for name in ("settings", "charted")]

    results = [succeeds(put(files_with(1))), succeeds(put(files_with(2), check=True)), succeeds(put(files_with(2)))]
    assert "blue-2" in json.dumps(results[1]["diff"])
    assert stored() == [{"motto": "swordfish-2", "colour": "blue-2"}, {"slogan": "swordfish-also-2"}]
    results.append(fails(put(files_with(2, labels={"motto": "no label: swordfish"}), check=True), "Invalid value"))

    monkeypatch.delenv("SOPS_AGE_KEY")
    results.append(fails(put(files_with(2), check=True), "settings.yaml", "sops has no key"))
    without_sops = {"settings.yaml": config_map("settings"), "secrets.json": '{"slogan": "plain"}'}
    results.append(succeeds(put(without_sops, check=True)))
    results += [succeeds(rollback(sandbox, unique, 1, check=check, **SHOWING)) for check in (True, False)]
    assert stored() == [{"motto": "swordfish-1", "colour": "blue-1"}, {"slogan": "swordfish-also-1"}]
    results.append(record_of(api, unique))
    write_files(tmp_path, files_with(2))
    results.append(succeeds(teardown(sandbox, definition, tmp_path, **SHOWING)))
    assert "swordfish" not in json.dumps(results)


def test_a_playbook_that_pauses_has_no_plain_text_in_any_file(sandbox, api, namespace, unique, tmp_path):
    """The key comes from the play's `environment`. The search runs in the pause, and again after the end."""
    folder, temporary = tmp_path / "project", tmp_path / "temporary"
    temporary.mkdir()
    search = {"command": f"grep -rl 'sword[f]ish-' {tmp_path}", "register": "found", "failed_when": "found.rc != 1"}
    definition = definition_in(folder, unique, namespace, after_ready="search.yml")
    write_files(folder, {"platform.yml": definition, "search.yml": [search], **files_with(1)})
    (tmp_path / "keys.txt").write_text(sops.age_key().private)
    role = {"role": "slipway.k8s.install", "install_platform_file": folder / "platform.yml"}
    play = {"hosts": "localhost", "gather_facts": False, "roles": [role], "post_tasks": [search]}
    play["environment"] = {"SOPS_AGE_KEY_FILE": tmp_path / "keys.txt"}
    environment = dict.fromkeys(("TMPDIR", "ANSIBLE_LOCAL_TEMP", "ANSIBLE_REMOTE_TEMP"), temporary)
    environment["PATH"] = f"{sandbox.bin_dir}{os.pathsep}{sops.environment()['PATH']}"
    run = run_playbook(sandbox, [play], args=["-vvv", "--diff"], env=environment)
    assert run.rc == 0, run.output[-3000:]
    assert "swordfish" not in run.output
    assert live(api, FROM_VALUES, namespace)["data"] == {"slogan": "swordfish-also-1"}
