"""An approval binds every key and option that is not listed as an exception."""

from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.commands.task import OPTIONS
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.definition import parse_platform
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.settings import settings_digests
from ansible_collections.slipway.k8s.plugins.module_utils._platform.run import parse_options

DEFAULTS = parse_options({name: option.get("default") for name, option in OPTIONS.items()})


def digests(options=DEFAULTS, later=None, **keys):
    platform = parse_platform({"name": "shop", "components": [{"name": "app", **keys}]})
    platform.components["app"].given.update(later or {})
    return settings_digests("install", options, platform, lambda value: "the-password" in str(value))


def test_a_key_that_is_added_later_is_bound():
    assert digests(later={"new": 1}).keys() - digests().keys() == {"component/app/new"}
    assert digests(later={"new": 1}) != digests(later={"new": 2})


@pytest.mark.parametrize(
    "change", [{"discard": ("*",)}, {"adopted": True}, {"rotate": ("app",)}, {"force_conflicts": True}]
)
def test_an_option_that_allows_more_is_bound(change):
    assert digests(replace(DEFAULTS, **change)) != digests()


def test_no_digest_is_of_a_secret_or_of_a_path():
    def keys(number):
        return {
            "helm": {"chart": f"/checkout-{number}/chart", "values": {"a": number}, "password": str(number)},
            "after_ready": f"/checkout-{number}/tasks.yml",
            "ready": [{"kind": "ConfigMap", "field": {"path": "data.a", "equals": f"the-password-{number}"}}],
        }

    assert digests(**keys(1)) == digests(**keys(2))
