"""Made-up values, the problem behind a failure, the report, and input that cannot be rehearsed."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.markdown import LONGEST
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.paths import lookup, parse_path
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal import report
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.engine import failure_as_problem
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.stand_ins.objects import TEXT, holding, values_for

from tests.support.objects import config_map
from tests.support.platforms import component, platform, write_files
from tests.support.rehearsing import rehearse

SHOP = platform("shop", "default", component("a", config_map("a")))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("status.loadBalancer.ingress[0].ip", "192.0.2.1"),
        ("status.podIPs[1].ip", "192.0.2.1"),
        ("spec.ports[name=https].nodePort", 8080),
        ("status.conditions[type=Ready].message", TEXT),
        ('data["ca.crt"]', TEXT),
        ("status.ownership", TEXT),
    ],
)
def test_an_output_gets_a_value_that_suits_its_field(path, value):
    assert lookup(holding(parse_path(path), values_for(path)[0]), path) == value


@pytest.mark.parametrize(
    ("message", "rule", "subject", "words"),
    [
        ("Deployment a/web: spec.selector cannot be changed", "immutable-field", "Deployment a/web", "spec.selector"),
        (
            "ClusterRole system:x (a.yaml:3): cannot apply\n  it",
            "install-fails",
            "ClusterRole system:x",
            "cannot apply it",
        ),
        ("helm template failed: nil pointer", "install-fails", " ", "helm template failed"),
    ],
)
def test_a_failure_names_its_object(message, rule, subject, words):
    problem = failure_as_problem("install-fails", "web", message)
    assert (problem.rule, problem.subject) == (rule, subject) and problem.message.startswith(words)


def test_the_report_fits_a_comment_and_keeps_text_as_text():
    hostile = "<img src=x> | @everyone [a](b)"
    result = {
        "name": "shop",
        "kube_version": "v1.34.3",
        "steps": [{"name": "plan", "result": "failed", "message": hostile}],
        "problems": [],
        "problem_counts": {"error": 1, "warning": 0},
        "unchecked": [
            {"reason": f"reason {number}", "count": 500, "subjects": ["x" * 300] * 200} for number in range(30)
        ],
    }
    text = report.markdown(result, None)
    assert len(text) <= LONGEST and "and 480 more" in text and "The rest does not fit" in text
    assert "\\<img src=x\\> \\| @\u200beveryone \\[a\\](b)" in text


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"from": "nowhere.yml"}, "rehearse_from: the platform file nowhere.yml does not exist"),
        ({"old": {**SHOP, "name": "store"}}, "that is platform store, and this is shop"),
        ({"old": SHOP, "files": {"old/platform.lock": "[broken"}}, "old/platform.lock"),
        ({"capture": "{}"}, "is not a capture of a cluster"),
        ({"programs": "/nowhere"}, "rehearse_programs: there is no folder /nowhere"),
        ({"variables": {"install_prune": "perhaps"}}, "a variable of the role install"),
    ],
)
def test_bad_input_is_named_and_no_earlier_report_stays(tmp_path, given, words):
    write_files(tmp_path, {"report.md": "**It passed.**", **given.get("files", {})})
    result = rehearse(tmp_path, SHOP, **{name: value for name, value in given.items() if name != "files"})
    assert result["failed"] and words in result["msg"]
    assert (tmp_path / "report.md").read_text().startswith("## Rehearsal\n\n**It failed, and has tested nothing.**")
