"""The summary of many plans, and the status of many clusters."""

import hashlib
import re

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.markdown import LONGEST
from ansible_collections.slipway.k8s.plugins.plugin_utils._fleet.plan_summary import markdown_summary
from ansible_collections.slipway.k8s.plugins.plugin_utils._fleet.plans import ClusterPlan, FleetPlan, cluster_plan
from ansible_collections.slipway.k8s.plugins.plugin_utils._fleet.status import (
    cluster_status,
    markdown_status,
    terminal_status,
)
from markdown_it import MarkdownIt

HOSTS = [f"prod-{number:03}" for number in range(100)]


def update(name, path="data.a", before="1", after="2", **keys):
    change = {"component": "web", "action": "update", "kind": "ConfigMap", "namespace": "shop", "name": name}
    plain = {"cause": "definition", "changed_by": "", "restarts": False, "irreversible": "", "note": ""}
    return {**change, **plain, "fields": [{"path": path, "before": before, "after": after}], **keys}


def planned(host, *changes, error="", **keys):
    counts = {name: sum(bool(it[name]) for it in changes) for name in ("restarts", "irreversible")}
    lists = {name: [] for name in ("kept", "notes", "images", "images_left", "unbound", "problems", "unchecked")}
    plan = {
        "platform": "shop",
        "action": "install",
        "cluster": {"server": f"https://{host}.test", "uid": host},
        "changes": list(changes),
        "counts": {"update": len(changes), **counts},
        "problem_counts": {},
    }
    return host, cluster_plan({**plan, **lists, **keys}, bool(changes), error)


def summary(*plans):
    return markdown_summary(FleetPlan(plans), "in plan.json")


def rendered(text):
    return MarkdownIt("commonmark").enable("table").render(text)


def lines(word, count):
    return "".join(f"{word} {number}\n" for number in range(count))


def test_a_hundred_clusters_share_a_diff_and_the_odd_ones_stand_apart():
    chart = [{"component": "web", "before": "web-1.0.0", "after": "web-2.0.0"}]
    plans = dict(planned(host, update("all"), charts=chart) for host in HOSTS)
    plans |= [planned("prod-050", update("all"), update("odd", irreversible="data is lost")), planned("prod-051")]
    plans["prod-099"] = ClusterPlan("no answer\nfrom the server")
    text = summary(*plans.items())
    rows = [line.split(" | ")[0] for line in text.splitlines() if line.startswith("| ")][2:6]
    assert [row[:22] for row in rows] == ["| `prod-099`", "| `prod-050`", "| `prod-051`", "| **97 clusters:** `pr"]
    assert all(f"`{host}`" in "".join(rows) for host in HOSTS)
    assert "**98 will change, 1 will not change, 1 could not be planned. 1 has changes that cannot be undone.**" in text
    assert "- `prod-099`: no answer from the server" in text
    assert "**On all planned clusters but `prod-050`, `prod-051`:** web-1.0.0 → web-2.0.0: `web`" in text
    shared, _heading, own = text.partition("### Changes that only one cluster has")
    assert text.count("shop/all @@") == 1 and "**On all planned clusters but `prod-051`** (98):" in shared
    assert "shop/odd @@" not in shared and "<code>prod-050</code>" in own


@pytest.mark.parametrize(
    ("path", "value", "is_shared"),
    [
        ('spec.template.metadata.annotations["slipway.dev/config"]', "Secret/db={}", True),
        ('spec.template.metadata.annotations["checksum/secret"]', "{}", True),
        ("spec", {"template": {"metadata": {"annotations": {"checksum/secret": "{}"}}}}, True),
        ("data.checksum", "{}", False),
        ('spec.template.metadata.annotations["example.com/commit"]', "{}", False),
    ],
)
def test_only_a_pod_templates_checksum_may_differ_between_equal_diffs(path, value, is_shared):
    def filled(it, host):
        digest = hashlib.sha256(host.encode()).hexdigest()
        return it.format(digest) if isinstance(it, str) else {key: filled(inner, host) for key, inner in it.items()}

    text = summary(*(planned(host, update("a", path, after=filled(value, host))) for host in "ab"))
    assert text.count("shop/a @@") == (1 if is_shared else 2)


def test_diffs_that_differ_only_in_their_clusters_name_are_one():
    urls = {"east": "east.example.com", "west": "west.example.com", "south": "east.example.com", "example": "eastern"}
    text = summary(*(planned(host, update("all", after=url)) for host, url in urls.items() if host != "south"))
    assert '+ data.a: "<host>.example.com"' in text and '"eastern"' in text and "`<host>` stands for" in text

    # A cluster that is given another's name must not pass for one that has its own.
    text = summary(*(planned(host, update("all", after=url)) for host, url in urls.items()))
    assert "<host>" not in text and "**On `east`, `south`** (2):" in text


def test_a_long_diff_that_differs_in_a_line_shows_that_line():
    def long(region):
        return update("a", after=f"{lines('before', 30)}{region}{lines('after', 30)}")

    regions = {"a": "eu\n", "b": "eu\n", "c": "us\n", "d": ""}
    text = summary(*(planned(host, long(region)) for host, region in regions.items()))
    own = text.partition("only one cluster has")[2]
    assert text.count("+   before 15\n") == 1 and "+   us\n" in own and "lines as on a" in own
    assert "# 1 line that a has here, and this lacks" in own


@pytest.mark.parametrize(("objects", "length"), [(1, 500), (40, 20)])
def test_the_summary_fits_a_comment_and_says_what_it_leaves_out(objects, length):
    def own(host):
        return [update(f"n{host}-{it}", after=lines(f"n{host} {it}", length), restarts=True) for it in range(objects)]

    text = summary(*(planned(host, update("all", after=lines("shared", 100)), *own(host)) for host in HOSTS))
    assert len(text) <= LONGEST and "+   shared 99\n" in text and all(f"`{host}`" in text for host in HOSTS)
    assert "lines are cut. They are whole in plan.json" in text
    assert ("Not shown, to fit a comment" in text) == (text.count("<code>prod-") < 100) == (objects == 40)


def test_users_text_stays_text():
    hostile = "x|`<img src=y>@team"
    plans = (
        planned(hostile, update("a", after="```\n</details><img src=y>\n")),
        ("b", ClusterPlan(hostile)),
        planned("c"),
    )
    status = markdown_status({hostile: {"error": hostile}, "b": cluster_status(result_with(app=(hostile, "ready", 0)))})
    for page in (rendered(summary(*plans)), rendered(status)):
        assert "<img" not in page and "<td><code>x|`&lt;img src=y&gt;@team</code></td>" in page
        assert "@team" not in re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)


def test_a_plan_that_was_refused_and_two_hosts_on_one_cluster_are_named():
    twin = planned("b", update("a"), cluster={"server": "https://tunnel.test", "uid": "a"})
    text = summary(planned("a", update("a"), error="plan_fail_on: the plan has 1 change to make"), twin)
    assert (
        "| `a` | 1 to update | refused by" in text and "- `a`, `b` have the same platform on the same cluster" in text
    )


def result_with(name="shop", **components):
    listed = [
        {"name": key, "chart": chart, "chart_unfinished": False, "state": state, "drifted_objects": drifted}
        | {"problems": [], "drift": []}
        for key, (chart, state, drifted) in components.items()
    ]
    platforms = [{"name": name, "components": listed, "not_checked": []}] if components else []
    return {"platforms": platforms, "unreadable": []}


def table_of(**results):
    clusters = {host: cluster_status(result) for host, result in results.items()}
    return [re.split(r" {3,}", line) for line in terminal_status(clusters) if line]


def test_the_status_is_clusters_by_components():
    assert table_of(
        a=result_with(app=("app-2.0.0", "ready", 0), db=("", "ready", 0)),
        b=result_with(app=(None, "progressing", 2)),
        c=result_with(),
        d={"failed": True, "msg": "no answer"},
    ) == [
        ["platform shop"],
        ["CLUSTER", "STATE", "app", "db"],
        ["a", "ready", "ready, app-2.0.0", "ready"],
        ["b", "not ready", "progressing, (not known), 2 drifted", "-"],
        ["c", "not installed", "-", "-"],
        ["d", "could not be read", "-", "-"],
        ["4 clusters: 1 ready, 1 not ready, 1 with nothing installed, 1 could not be read. 1 has drifted."],
    ]


def test_platforms_that_are_named_after_their_clusters_share_a_table():
    shown = table_of(**{host: result_with(f"shop-{host}", app=("", "ready", 0)) for host in "ab"})
    assert shown[:-1] == [
        ["CLUSTER", "PLATFORM", "STATE", "app"],
        *([it, f"shop-{it}", "ready", "ready"] for it in "ab"),
    ]


def test_many_components_are_split_to_fit_a_terminal():
    wide = result_with(**{f"part{number}": ("kube-prometheus-stack-80.14.4", "ready", 0) for number in range(9)})
    headings = [row for row in table_of(a=wide, b=wide) if row[0] == "CLUSTER"]
    assert [len(row) for row in headings] == [5, 5, 5] and headings[-1][-1] == "part8"
