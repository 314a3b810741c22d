# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Claims: a Lease for each address, named after it, so that the API server lets only one claimant have it.

At admission an object has no UID, and perhaps no name. So a claim starts *pending*, with a token that is also stamped
on the object, and is *bound* to the UID once an object with that token has been stored.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import LEASES, PODS
from ....module_utils._client.errors import KindMissing, NotServed
from ....module_utils._client.lease import format_time
from ....module_utils._client.objects import Object, annotations_of, uid_of
from .addresses import format_address, parse_address
from .interfaces import HOLDER_KINDS, addresses_of, possible_holders

#: On a claim, the label that gives its format; on a Pod or VirtualMachine, the annotation that holds the token.
MARK = "slipway.dev/mac-claim"
FORMAT = "v1"
_PREFIX = "mac-"
_HOLDER = "slipway.dev/holder-"


@dataclass(frozen=True)
class Holder:
    """Who has an address, or asks for one. `uid` is empty until the object is stored, and so may `name` be."""

    kind: str
    namespace: str
    name: str
    uid: str
    token: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.name else f"a new {self.kind} in {self.namespace}"

    def is_namesake(self, other: Holder) -> bool:
        """Namesakes may share an address, because no two of them can be stored at once."""
        return bool(self.name) and (self.kind, self.namespace, self.name) == (other.kind, other.namespace, other.name)


def as_holder(obj: Object) -> Holder:
    metadata = obj["metadata"]
    token = annotations_of(obj).get(MARK, "")
    return Holder(obj["kind"], metadata["namespace"], metadata["name"], uid_of(obj), token)


def claim_name(address: int) -> str:
    return _PREFIX + format_address(address, "-")


def claimed_address(name: str) -> int | None:
    return parse_address(name.removeprefix(_PREFIX))


def claim_for(address: int, holder: Holder, namespace: str, now: float, replacing: Object | None = None) -> Object:
    metadata = {
        "name": claim_name(address),
        "namespace": namespace,
        "labels": {MARK: FORMAT},
        "annotations": {_HOLDER + key: value for key, value in asdict(holder).items() if value},
    }
    if replacing:
        metadata["resourceVersion"] = replacing["metadata"]["resourceVersion"]
    spec = {"holderIdentity": str(holder), "renewTime": format_time(now)}
    return {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata, "spec": spec}


def holder_of(claim: Object) -> Holder:
    return Holder(*(annotations_of(claim).get(_HOLDER + field.name, "") for field in fields(Holder)))


def find_live(cluster: Cluster, holder: Holder, address: int, deadline: Deadline) -> Holder | None:
    """The stored object that has this address in `holder`'s place, by a live read. None proves that there is none."""
    resource = HOLDER_KINDS.get(holder.kind)
    if resource is None:
        return None
    selection = possible_holders(resource, holder.namespace, holder.name or None)
    try:
        found = cluster.list(resource, selection, deadline).objects
    except NotServed:
        cluster.discovery.forget(resource.api_version)
        try:
            cluster.discovery.in_any_version(resource.api_version, resource.kind, deadline)
        except KindMissing:
            return None  # KubeVirt was removed, and its machines with it
        raise
    for obj in found:
        # A Pod keeps its address until it ends, whatever becomes of the annotation.
        if address in addresses_of(obj) or (resource == PODS and uid_of(obj) == holder.uid):
            return as_holder(obj)
    return None
