"""The objects of each kind of item. `site` is the component that they are written for: see templating.py."""

from tests.model.objects import CLAIM, SNAPSHOT, WEBHOOKS, Key, claim
from tests.support.argocd import API, HERE, REPOSITORY
from tests.support.objects import config_map, deployment, job, manifest, secret, service, stateful_set
from tests.support.widgets import Widgets

SNAPSHOT_API = "snapshot.storage.k8s.io/v1"
#: Nothing connects to it. The Argo CD of the tests deploys to the sandbox, whatever an Application says.
ANOTHER_CLUSTER = "https://edge.invalid"


def settings(item, site):
    data = {"v": site.value(str(item.edition))}
    if item.traits.get("extra"):
        data["extra"] = f"skip:\n  helm.sh/hook: test\n  edition: {item.edition}\n"
    return [config_map(f"{item.id}-config", data=data)]


def web(item, site):
    """It reads the platform's first settings. It has no replicas, because world.py plays its Pod."""
    container = {"image": f"web:{item.edition}"}
    if item.traits.get("extra"):
        container["args"] = [f"--flag={item.edition}"]
    if config := site.first("settings"):
        container["envFrom"] = [{"configMapRef": {"name": f"{config.id}-config"}}]
    return [deployment(f"{item.id}-app", replicas=0, **container)]


def database(item, site):
    if site.is_chart and item.traits.get("extra") and item.traits.get("password") in ("drawn", "looked_up"):
        hint, password = site.drawn_with_a_hint(item)
        login = secret(f"{item.id}-login", password=password)
        login["metadata"]["labels"] = {"hint": hint}
    else:
        login = secret(f"{item.id}-login", password=site.password(item))
    return [login, claim(f"{item.id}-data"), config_map(f"{item.id}-tuning", data={"v": site.value(str(item.edition))})]


def disk(item, site):
    return [claim(f"{item.id}-claim")]


def snapshot(item, site):
    spec = {"source": {"persistentVolumeClaimName": "any"}}
    return [manifest(SNAPSHOT_API, SNAPSHOT, f"{item.id}-copy", spec=spec)]


def replicas(item, site):
    """Its editions have one, three and two replicas in turn, and Kubernetes deletes the claims of those that go."""
    spec = {
        "podManagementPolicy": "Parallel",
        "persistentVolumeClaimRetentionPolicy": {
            "whenScaled": "Delete",
            "whenDeleted": "Delete" if item.traits.get("extra") else "Retain",
        },
        "volumeClaimTemplates": [{"metadata": {"name": "disk"}, "spec": claim("disk")["spec"]}],
    }
    return [stateful_set(f"{item.id}-set", replicas=(2, 1, 3)[item.edition % 3], **spec)]


def server(item, site):
    """Each edition is another Service, with another address, which is an output."""
    name = service_name(item)
    site.outputs[f"{item.id}_address"] = {"kind": "Service", "name": name, "path": "spec.clusterIP"}
    return [service(name, ports=[{"port": 81 if item.traits.get("extra") else 80}])]


def service_name(item):
    return f"{item.id}-v{item.edition}"


def client(item, site):
    data = {"v": site.value(str(item.edition))}
    if found := site.first("server", is_needed=True):
        data["address"] = site.address(found, Key("Service", site.namespace_of(found), service_name(found)))
    return [config_map(f"{item.id}-peers", data=data)]


def migration(item, site):
    """A Job cannot be updated, so a new edition needs `replace`."""
    found = job(f"{item.id}-job", suspend=True)
    found["spec"]["template"]["spec"]["containers"][0]["image"] = f"migrate:{item.edition}"
    return [found]


def widgets(item, site):
    kind = Widgets(group=f"{item.id}.{site.history}.test", conditions=False)
    fields = {name: {"type": "string"} for name in ("size", f"since{item.edition}")}
    instances = [kind.instance(f"{item.id}-widget", spec={"size": str(item.edition)})]
    return [kind.typed_crd(**fields), *(instances if item.traits.get("extra") else [])]


def hooks(item, site):
    """In a chart these are hooks, and elsewhere there are none."""
    events = {"before": "pre-install,pre-upgrade,pre-rollback", "farewell": "pre-delete"}
    found = [config_map(f"{item.id}-{name}-hook", annotations={"helm.sh/hook": it}) for name, it in events.items()]
    return found if site.is_chart else []


def policy(item, site):
    """A webhook that matches no request, with its backend. `webhook_owner` gives them an anchor."""
    name = f"{site.history}-{item.id}"
    target = {"service": {"namespace": site.namespace_of(item), "name": f"{item.id}-backend"}}
    webhook = {
        "name": "policy.model.test",
        "clientConfig": target,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    site.webhook_owner = {"manager": {"name": f"{item.id}-manager"}, "validating": [name]}
    manager = deployment(f"{item.id}-manager", replicas=0, image=f"policy:{item.edition}")
    return [manager, manifest("admissionregistration.k8s.io/v1", WEBHOOKS, name, webhooks=[webhook])]


def application(item, site):
    """world.py has what it deploys: a claim and a workload, of which the second may be annotated to stay."""
    spec = {
        "project": "default",
        "source": {"repoURL": REPOSITORY, "path": f"{item.id}-{item.traits.get('deploys')}", "targetRevision": "v1"},
        "destination": {
            "server": ANOTHER_CLUSTER if item.traits.get("deploys") == "claim-elsewhere" else HERE,
            "namespace": f"{site.history}-b",
        },
        "syncPolicy": {"automated": {}},
        "info": [{"name": "edition", "value": str(item.edition)}],
    }
    return [manifest(API, "Application", f"{item.id}-argo", f"{site.history}-a", spec=spec)]


def confidant(item, site):
    """It is told a secret and a part of it. A Secret beside it may hold an image's name, a kind and an action."""
    variable, value = site.planted(item)
    words = secret(f"{item.id}-words", user="postgres", mode="update", sort="Deployment")
    env = [{"name": variable, "value": value}]
    if variable == "MOTTO" and value.startswith("{{"):
        env.append({"name": "HINT", "value": site.part_of(value)})
    told = deployment(f"{item.id}-told", replicas=0, image=site.image(item), env=env)
    return [words, told] if item.traits.get("extra") else [told]


KINDS = {
    it.__name__: it
    for it in (
        *(settings, web, database, disk, snapshot, replicas, server, client),
        *(migration, widgets, hooks, policy, application, confidant),
    )
}
#: What never becomes ready on a control plane alone.
NEVER_READY = (CLAIM, SNAPSHOT, "StatefulSet", "Job", WEBHOOKS)
