"""The problems, the versions and the graph at the top of a report."""

import json
from pathlib import Path

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.results import mask_again
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.problems import RULES, Problem
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.markdown import LONGEST, markdown_report
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.saved_plan import sealed, shortened
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.terminal import terminal_report
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import Redactor
from markdown_it import MarkdownIt


def plan_with(*messages, name="web", **more):
    problems = [Problem("pod-refused", "error", "app", "Job", "shop", name, text).as_data() for text in messages]
    lists = {key: [] for key in ("changes", "kept", "notes", "unbound", "unchecked", "images", "images_left")}
    about = {"format": 2, "platform": "p", "action": "install", "cluster": {"server": "s"}, "approval": {}}
    counts = {"counts": {"unchanged": 1}, "problem_counts": {"error": len(problems), "warning": 0}}
    return {**about, **lists, **counts, "problems": problems, **more}


def test_the_words_of_a_server_stay_text():
    plan = plan_with("<b>x</b> [a](https://a.test) @all\n# title\x1b[2J", name="a`b", cluster_name="`<i>")
    html = MarkdownIt().render(markdown_report(plan, ""))
    assert "&lt;b&gt;x" in html and not any(text in html for text in ("<b>", "<i>", "<a ", "<h1", "@all"))
    assert all(line.isprintable() for line in terminal_report(plan, ""))


def test_thousands_of_problems_fit_a_comment_and_a_result():
    plan = plan_with(*(f"{number} {'long ' * 400}" for number in range(3000)))
    report = markdown_report(plan, "")
    assert len(report) <= LONGEST and "Problems: 3000 errors" in report and "and 2985 more" in report
    short = shortened(plan)
    assert short["problems"] and len(json.dumps(short)) < 40_000 and short["problem_counts"]["error"] == 3000


def test_the_checksum_covers_no_problem():
    assert sealed(plan_with("one"))["checksum"] == sealed(plan_with())["checksum"]


def test_a_secret_that_only_the_controller_knows_is_masked():
    redactor = Redactor()
    redactor.add("the-secret-token")
    plan = plan_with("without users.the-secret-token", name="users.the-secret-token")
    assert "the-secret-token" not in json.dumps(mask_again({"plan": plan}, redactor))


def test_charts_that_change_come_first_and_a_huge_graph_is_left_out():
    versions = {"same": ("a-1", "a-1"), "new": ("", "b-1"), "hidden": (None, "c-2")}
    charts = [{"component": name, "before": old, "after": new} for name, (old, new) in versions.items()]
    report = markdown_report(plan_with(charts=charts, graph={"end": [], "same": ["end"]}), "")
    assert "| `new` | (none) | b-1 |\n| `hidden` | (not known) | c-2 |\n| `same` | a-1 | the same |" in report
    assert 'c0["end"]\nc1["same"]\nc0 --> c1\n```' in report
    assert "mermaid" not in markdown_report(plan_with(graph={f"c{number}": [] for number in range(200)}), "")


def test_the_manual_has_each_rule_with_its_remedy():
    guide = (Path(__file__).parents[4] / "docs/reference/problems.md").read_text()
    assert [
        rule for rule, text in RULES.items() if f"| `{rule}` | {text.meaning}. | {text.remedy} |" not in guide
    ] == []
