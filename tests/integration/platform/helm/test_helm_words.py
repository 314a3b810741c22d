"""Helm's annotations count where Helm reads them, and as it spells them."""

import pytest

from tests.support.charts import hook, write_chart
from tests.support.objects import config_map, is_there
from tests.support.platforms import install, platform, succeeds, teardown

pytestmark = pytest.mark.usefixtures("programs")


def test_only_a_real_test_hook_is_left_out(sandbox, api, namespace, unique, tmp_path):
    commented = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: commented\n  # helm.sh/hook: test\n"
    quoting = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: quoting}\ndata:\n  a: |\n    helm.sh/hook: test\n"
    hooks = [hook(config_map("test"), "test"), hook(config_map("both"), "post-install,test")]
    chart = write_chart(tmp_path, {"a.yaml": commented, "b.yaml": quoting, "hooks.yaml": hooks})
    succeeds(install(sandbox, platform(unique, namespace, {"name": "app", "helm": {"chart": str(chart)}})))
    names = ("commented", "quoting", "both", "test")
    assert [is_there(api, config_map(name), namespace) for name in names] == [True, True, True, False]


def test_the_resource_policy_may_have_capitals_and_spaces(sandbox, api, namespace, unique, tmp_path):
    policies = {"capital": "Keep", "spaced": " KEEP ", "other": "delete"}
    objects = [config_map(name, annotations={"helm.sh/resource-policy": it}) for name, it in policies.items()]
    chart = write_chart(tmp_path, {"all.yaml": objects})
    succeeds(install(sandbox, platform(unique, namespace, {"name": "app", "helm": {"chart": str(chart)}})))
    succeeds(teardown(sandbox, unique))
    assert [is_there(api, it, namespace) for it in objects] == [True, True, False]
