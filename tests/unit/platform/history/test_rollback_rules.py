"""What a rollback does with each key."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.component import COMPONENT_KEYS, HELM_KEYS
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.definition import PLATFORM_KEYS
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.history import rollback_rules


def test_every_key_is_classified_once():
    classified = [*rollback_rules.GO_BACK, *rollback_rules.IN_OBJECTS, *rollback_rules.STAY, *rollback_rules.SAFER]
    assert sorted(classified) == sorted({*COMPONENT_KEYS, *PLATFORM_KEYS, *(f"helm.{key}" for key in HELM_KEYS)})


@pytest.mark.parametrize(
    ("key", "stored", "present", "chosen"),
    [
        *((key, *pair, True) for key in ("keep", "handover") for pair in ((True, False), (False, True))),
        ("before_delete", None, "backup.yml", "backup.yml"),
        ("adopt", True, False, False),
        ("adopt", False, True, False),
        ("adopt", True, True, True),
        ("replace", True, False, False),
        ("replace", False, True, True),
        ("discard", ["*"], ["Secret"], ["Secret"]),
        ("discard", ["Secret", "Widget"], ["secret"], ["Secret"]),
        ("discard", ["Secret"], ["*"], ["Secret"]),
        ("discard", [], ["*"], []),
        ("allow_breaking", ["widgets.example.com"], None, []),
        ("cascade", "foreground", "none", "none"),
        ("cascade", "none", "background", "none"),
        ("cascade", "foreground", "background", "foreground"),
        ("ignore_fields", {"kind": "A"}, [{"kind": "B"}], [{"kind": "A"}, {"kind": "B"}]),
        ("helm", {"store_release": True}, {"store_release": False}, {"store_release": False}),
        ("helm", {"release": "a"}, {"release": "b", "store_release": True}, {"release": "a"}),
        ("timeout", 5, 9, 5),
    ],
)
def test_the_safer_value_wins(key, stored, present, chosen):
    assert rollback_rules.safer_terms({key: stored}, {key: present})[key] == chosen
