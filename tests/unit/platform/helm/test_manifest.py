"""What is a hook, where the chart is rendered without a cluster."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.hooks import due, weight_of
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.manifest import parse_template
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.program import values_text

from tests.support.charts import hook
from tests.support.objects import config_map, job


def listed(*items):
    return {"apiVersion": "v1", "kind": "List", "metadata": {}, "items": list(items)}


def test_a_list_is_a_hook_by_its_own_annotation_and_not_by_those_of_its_items():
    documents = [
        hook(config_map("a-alone"), "pre-install"),
        hook(listed(job("runs"), hook(config_map("settings"), "post-install", 9)), "pre-install"),
        listed(hook(config_map("ordinary"), "pre-install")),
    ]
    rendering = parse_template("".join(f"---\n# Source: a.yaml\n{json.dumps(it)}\n" for it in documents), {})
    running = due([it.body for it in rendering.hooks], "pre-install")
    assert [it["metadata"]["name"] for it in running] == ["settings", "runs", "a-alone"]
    assert [it.body["metadata"]["name"] for it in rendering.documents] == ["ordinary"]


@pytest.mark.parametrize(("text", "weight"), [("-3", -3), ("+3", 3), ("010", 10), (" 3", 0), ("1.5", 0), ("9" * 19, 0)])
def test_a_weight_is_read_as_go_reads_it(text, weight):
    assert weight_of(hook(config_map("a"), "pre-install", text)) == weight


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "\ud800"])
def test_a_value_that_helm_cannot_take_is_refused(value):
    with pytest.raises(InputError, match="which helm cannot take"):
        values_text({"a": value})
