"""What a rehearsal's report takes for granted of each object."""

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal import assumptions

from tests.support.objects import config_map, deployment, job, manifest, pod_spec


@pytest.mark.parametrize(
    ("obj", "reasons"),
    [
        (config_map("a"), []),
        (deployment("a"), [assumptions.RUNNING]),
        (job("a"), [assumptions.JOBS]),
        (
            manifest("v1", "Pod", "a", spec={**pod_spec(), "restartPolicy": "Always", "nodeName": "one"}),
            [assumptions.RUNNING, assumptions.PLACED],
        ),
        (manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "a"), [assumptions.WEBHOOKS]),
    ],
)
def test_assumed_of(obj, reasons):
    assert assumptions.assumed_of(obj) == reasons
