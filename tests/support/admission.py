"""The operator's webhooks on a control plane: the role's own RBAC and configurations, around local processes."""

import base64
import contextlib
import itertools
import json
import socket
import ssl
import uuid
from pathlib import Path

import jinja2
import urllib3
import yaml

from tests.support.api import RBAC, ApiError
from tests.support.managers import ADMISSION, MUTATING, bare_pod
from tests.support.operator import Operator
from tests.support.waiting import eventually
from tools.sandbox import free_port
from tools.sandbox.relay import Relay

TEMPLATES = Path(__file__).resolve().parents[2] / "roles" / "operator" / "templates"
NAME = "slipway-operator"
SECRET = f"{NAME}-admission-tls"
NETWORKS = "k8s.v1.cni.cncf.io/networks"
OPT_IN = {f"mutate{resource}.kubemacpool.io": "allocate" for resource in ("pods", "virtualmachines")}


def render(template, namespace, mac_pool="", trials=False):
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    variables = {"operator_namespace": namespace, "operator_mac_pool": mac_pool, "__operator_runs_trials": trials}
    return list(yaml.safe_load_all(environment.from_string((TEMPLATES / template).read_text()).render(variables)))


def opted_in_namespace(api, **labels):
    name = api.create_namespace()
    api.patch("v1", "Namespace", name, None, {"metadata": {"labels": {**OPT_IN, **labels}}})
    return name


def networked_pod(namespace, *macs, name=None):
    """A Pod with one network for each of `macs`, where None asks for an address. By default one such."""
    networks = [{"name": f"net{i}", **({"mac": mac} if mac else {})} for i, mac in enumerate(macs or [None])]
    return bare_pod(namespace, name, annotations={NETWORKS: json.dumps(networks)})


def macs_of(pod):
    return [network.get("mac") for network in json.loads(pod["metadata"]["annotations"][NETWORKS])]


def machine(name, namespace, **macs):
    """`pod` is masqueraded, `plain` is bridged to the Pod network, and any other interface is on a Multus network."""
    interfaces = [
        {"name": key, "masquerade" if key == "pod" else "bridge": {}, **({"macAddress": mac} if mac else {})}
        for key, mac in macs.items()
    ]
    networks = [
        {"name": key, **({"pod": {}} if key in ("pod", "plain") else {"multus": {"networkName": key}})} for key in macs
    ]
    spec = {"template": {"spec": {"domain": {"devices": {"interfaces": interfaces}}, "networks": networks}}}
    return {
        "apiVersion": "kubevirt.io/v1",
        "kind": "VirtualMachine",
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }


def machine_macs(obj):
    return {
        it["name"]: it.get("macAddress") for it in obj["spec"]["template"]["spec"]["domain"]["devices"]["interfaces"]
    }


def review_of(obj, **fields):
    request = {
        "uid": str(uuid.uuid4()),
        "operation": "CREATE",
        "kind": {"kind": obj["kind"]},
        "namespace": obj["metadata"].get("namespace"),
        "name": obj["metadata"].get("name"),
        "object": obj,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {**request, **fields}}


def create_dry(api, obj):
    return api.request(
        "POST", f"{api.path(obj['apiVersion'], obj['kind'], None, obj['metadata']['namespace'])}?dryRun=All", obj
    )


def refusal_of(action, *arguments):
    """The message with which the server refuses, or "" if it does not."""
    try:
        action(*arguments)
    except ApiError as error:
        return error.body["message"]
    return ""


class Installation(contextlib.ExitStack):
    """Its names are fixed, so a sandbox holds one at a time. A relay stands in for the Service, taking turns."""

    def __init__(self, api, mac_pool="", trials=False):
        super().__init__()
        self.api, self.mac_pool, self.trials = api, mac_pool, trials
        self.namespace = api.create_namespace()
        self.replicas = []
        self._turns = itertools.count()

    def __enter__(self):
        super().__enter__()
        relay = Relay(self._connect)
        self.callback(relay.close)
        self.account = self._create({"apiVersion": "v1", "kind": "ServiceAccount"})
        for obj in [*self._election_rbac(), *render("webhooks-rbac.yaml.j2", self.namespace, self.mac_pool)]:
            self._create(obj)
        token = self.api.request("POST", f"{self.api.path('v1', 'ServiceAccount', NAME, self.namespace)}/token", {})
        self.token = token["status"]["token"]
        service, *self._configurations = render("webhooks.yaml.j2", self.namespace, self.mac_pool, self.trials)
        self._create({**service, "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}})
        for configuration in self._configurations:
            for webhook in configuration.get("webhooks", []):
                webhook["clientConfig"]["service"]["port"] = relay.port
        return self

    def start(self, count=1, through=None, **settings):
        """Start replicas under the role's RBAC, unless `settings` has another kubeconfig. Returns the last."""
        sandbox = through or self.api.sandbox
        defaults = {"trials": self.trials, "mac_pool": self.mac_pool}
        settings = {**defaults, "kubeconfig": sandbox.write_kubeconfig(user={"token": self.token}), **settings}
        started = []
        for port in (free_port() for _ in range(count)):
            replica = Operator(sandbox, self.namespace, wait=False, admission_port=port, **settings)
            replica.admission_port = port
            started.append(self.enter_context(replica))
        for replica in started:
            replica.wait_ready()
        self.replicas += started
        return started[-1]

    def configure(self):
        """Create the webhook configurations, and wait until the API server calls the Pod webhook, if there is one."""
        for configuration in self._configurations:
            self._create(configuration)
        eventually(lambda: all(self.ca_bundles()))
        if self.mac_pool:
            pod = networked_pod(opted_in_namespace(self.api))
            eventually(lambda: not refusal_of(create_dry, self.api, pod) and all(macs_of(create_dry(self.api, pod))))

    def ca_bundles(self):
        live = (self.api.get(ADMISSION, it["kind"], NAME) for it in self._configurations)
        return [hook["clientConfig"].get("caBundle") for it in live for hook in it.get("webhooks", [])]

    def secret(self):
        return self.api.get("v1", "Secret", SECRET, self.namespace)

    def claims(self):
        """Each claimed address, with its claim."""
        leases = self.api.list("coordination.k8s.io/v1", "Lease", self.namespace, "slipway.dev/mac-claim")
        return {lease["metadata"]["name"].removeprefix("mac-").replace("-", ":"): lease for lease in leases}

    def client(self, replica):
        """A connection that verifies as the API server does: by the published bundle, for the Service's name."""
        bundle = self.api.get(ADMISSION, MUTATING, NAME)["webhooks"][0]["clientConfig"]["caBundle"]
        tls = ssl.create_default_context(cadata=base64.b64decode(bundle).decode())
        tls.verify_flags |= ssl.VERIFY_X509_STRICT
        options = {"ssl_context": tls, "server_hostname": f"{NAME}-admission.{self.namespace}.svc"}
        return urllib3.HTTPSConnectionPool("127.0.0.1", replica.admission_port, retries=False, timeout=60, **options)

    def _connect(self):
        alive = [replica for replica in self.replicas if replica.process.poll() is None]
        if not alive:
            raise ConnectionRefusedError
        return socket.create_connection(("127.0.0.1", alive[next(self._turns) % len(alive)].admission_port))

    def _create(self, obj):
        obj = {"metadata": {"name": NAME, "namespace": self.namespace}, **obj}
        if "namespace" not in obj["metadata"]:
            self.callback(self.api.delete, obj["apiVersion"], obj["kind"], obj["metadata"]["name"])
        return self.api.apply(obj)

    def _election_rbac(self):
        leases = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"]}
        rules = [{**leases, "verbs": ["create"]}, {**leases, "resourceNames": [NAME], "verbs": ["*"]}]
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": NAME},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": self.namespace}],
        }
        return [
            {"apiVersion": f"{RBAC}/v1", "kind": "Role", "rules": rules},
            {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", **binding},
        ]
