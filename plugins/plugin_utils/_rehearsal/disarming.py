# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Objects that would make the control plane call a backend or delete files, and what takes their place.

Webhook configurations need nothing of the kind, since the control plane does not run the plugins that call them.
"""

from __future__ import annotations

import json

from ...module_utils._client.objects import Object, annotations_of, dig, key_of, with_metadata
from ...module_utils._platform.model.kinds import API_SERVICE, CRD, VOLUME
from .stand_ins.provisioner import DRIVER, PROVISIONED_BY

#: It keeps what was taken out, so that a plan's diff still shows a change to that.
DISARMED = "rehearsal.slipway.dev/disarmed"
_BACKEND = ("service", "caBundle", "insecureSkipTLSVerify")


def disarmed(obj: Object) -> Object | None:
    """None for an object that is harmless."""
    kind, spec = key_of(obj).group_kind, obj.get("spec")
    if kind == CRD and dig(spec, "conversion", "strategy") == "Webhook":
        address = {name: dig(spec, "conversion", "webhook", "clientConfig", name) for name in ("service", "url")}
        return _noting({**obj, "spec": {**obj["spec"], "conversion": {"strategy": "None"}}}, address)
    if kind == API_SERVICE and (service := dig(spec, "service")):
        local = {field: value for field, value in obj["spec"].items() if field not in _BACKEND}
        return _noting({**obj, "spec": local}, {"service": service})
    if kind == VOLUME and "/tmp/" in str(dig(spec, "hostPath", "path")):
        # The controller manager would delete that folder on this machine. It leaves a driver's volume to the driver.
        return with_metadata(obj, annotations={**annotations_of(obj), PROVISIONED_BY: DRIVER})
    return None


def _noting(obj: Object, address: Object) -> Object:
    text = json.dumps({name: value for name, value in address.items() if value}, sort_keys=True)
    return with_metadata(obj, annotations={**annotations_of(obj), DISARMED: text})
