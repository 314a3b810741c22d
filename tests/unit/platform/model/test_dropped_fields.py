"""Fields that have left a manifest, and Pods that have left a StatefulSet."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.dropped_fields import dropped_fields
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.apply.scale_down import lost_ordinals

from tests.support.objects import config_map


@pytest.mark.parametrize(
    ("value", "owner", "found"),
    [
        ("1", {"operation": "Update"}, [(("data", "old"), False)]),
        ("2", {"operation": "Update"}, [(("data", "old"), True)]),
        ("1", {"operation": "Apply"}, []),
        ("2", {"operation": "Update", "subresource": "scale"}, []),
    ],
)
def test_a_dropped_field_is_found_unless_another_applier_wants_it(value, owner, found):
    answer = config_map("c", data={"stays": "1", "old": value, "theirs": "1"})
    answer["metadata"]["managedFields"] = [
        {"manager": "them", "fieldsV1": {"f:data": {"f:old": {}, "f:theirs": {}}}, **owner}
    ]
    former, body = config_map("c", data={"stays": "1", "old": "1"}), config_map("c", data={"stays": "1"})
    assert [it[:2] for it in dropped_fields(former, body, answer, "slipway/shop")] == found


@pytest.mark.parametrize(
    ("spec", "policy", "lost"),
    [
        ({"replicas": 1}, "Delete", {1, 2}),
        ({"replicas": 1}, "Retain", set()),
        ({"replicas": 5}, "Delete", set()),
        ({"replicas": 3, "ordinals": {"start": 2}}, "Delete", {0, 1}),
    ],
)
def test_the_claims_of_lost_pods_go_only_under_that_policy(spec, policy, lost):
    wanted = {**spec, "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}
    assert lost_ordinals({"spec": {"replicas": 3}}, wanted) == lost
