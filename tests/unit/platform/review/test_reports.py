"""A plan's report, and its size."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.change import Action, Change
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review import binding
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.diffs import field_changes
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.markdown import markdown_report
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.saved_plan import (
    read_plan,
    sealed,
    shortened,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.terminal import terminal_report
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import Redactor
from markdown_it import MarkdownIt

from tests.support.objects import config_map, deployment


def change(name, before, after, **more):
    about = {"component": "c", "action": "update", "kind": "ConfigMap", "namespace": "n", "name": name}
    usual = {"cause": "definition", "changed_by": "", "restarts": False, "irreversible": "", "note": ""}
    return {**about, **usual, "fields": field_changes(before, after, Redactor()), **more}


def plan_with(changes, **more):
    counts = {"update": len(changes), "unchanged": 0, "restarts": 0, "irreversible": 0, "drift": 0}
    about = {"format": 2, "platform": "p", "action": "install", "cluster": {"server": "s"}, "approval": {}}
    return {
        **about,
        "counts": counts,
        "changes": changes,
        "kept": [],
        "notes": [],
        "unbound": [],
        "problems": [],
        "unchecked": [],
        "images": [],
        "images_left": [],
        **more,
    }


def test_list_items_are_compared_by_name():
    old, new = (deployment("d", env=[{"name": name, "value": name} for name in names]) for names in ("bc", "abc"))
    path = "spec.template.spec.containers[name=main].env[name=a]"
    assert field_changes(old, new, Redactor()) == [{"path": path, "after": {"name": "a", "value": "a"}}]


def test_a_label_that_changes_everywhere_takes_one_line():
    def version(number, name):
        return config_map(name, data={"a": number if name == "c7" else "0"}, labels={"a.b/version": number})

    plan = plan_with([change(name, version("1", name), version("2", name)) for name in (f"c{n}" for n in range(200))])
    for report in (markdown_report(plan, ""), "\n".join(terminal_report(plan, ""))):
        assert report.count("a.b/version") == 1 and 'label a.b/version: "1" → "2" on 200 objects' in report
        assert '+ data.a: "2"' in report and "nothing else changes in 199 ConfigMap" in report


@pytest.mark.parametrize(
    ("keys", "action", "outlasts"),
    [
        ({"kind": "CustomResourceDefinition"}, "install", True),
        ({"kind": "PersistentVolumeClaim"}, "install", True),
        ({"kind": "CustomResourceDefinition", "action": "create"}, "install", False),
        ({"kind": "CustomResourceDefinition"}, "teardown", False),
        ({"kind": "ConfigMap"}, "install", False),
    ],
)
def test_a_plan_names_the_updates_that_a_rollback_would_leave(keys, action, outlasts):
    plan = plan_with([change("a", config_map("a"), config_map("a", data={"a": "b"}), **keys)], action=action)
    for report in (markdown_report(plan, ""), "\n".join(terminal_report(plan, ""))):
        said = ["1 would outlast a rollback" in report, "Would outlast" in report, "all can be undone" not in report]
        assert said == [outlasts] * 3


@pytest.mark.parametrize(
    "text",
    ["```\n# big\n````", "</details><img src=x>", "[a](http://b.test) ![c](d) *e* ~~f~~ | g", "a`b``c", "\x1b[2J@all"],
)
def test_users_text_stays_text(text):
    risky = change(text, config_map("a"), config_map("a", data={text: text}), cause="drift", changed_by=text, note=text)
    plan = plan_with([{**risky, "irreversible": text}], notes=[text], kept=[{"object": text, "reason": text}])
    plain = plan_with([{**risky, "name": "a", "changed_by": "a", "note": "a", "irreversible": "a", "fields": []}])
    plain |= {"notes": ["a"], "kept": [{"object": "a", "reason": "a"}]}

    def markup(plan):
        tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(markdown_report(plan, ""))
        return {
            (it.type, it.content if "html" in it.type else "") for top in tokens for it in (top, *(top.children or []))
        }

    assert markup(plan) == markup(plain)
    assert all(line.isprintable() for line in terminal_report(plan, ""))


@pytest.mark.parametrize("count", [30, 10_000])
def test_a_large_plan_fits_a_comment_and_an_awx_event(count):
    def one(number):
        return change(
            f"c{number}", config_map("a"), config_map("a", data={"a": f"line {number}\n" * (9000 // count + 2)})
        )

    changes = [
        Change("c", Action.CREATE, Key("", "ConfigMap", "n", f"c{n}"), None, config_map("a")) for n in range(count)
    ]
    bindings = {binding.subject_of(it): binding.bind(it, "us", b"", []) for it in changes}
    plan = sealed(plan_with([one(number) for number in range(count)], approval={"writes": binding.pack(bindings)}))
    report, short = markdown_report(plan, "in plan.json"), shortened(plan)
    assert len(report) <= 65_000 and "in plan.json" in report
    assert len(json.dumps(short)) < 350_000 and len(short["changes"]) + short["omitted"] == count
    assert binding.unpack(read_plan(short, "it")["approval"]["writes"]) == bindings
