"""Turns a definition into the files that a user would write, and into what the manual says that they mean."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.model.charts import as_chart
from tests.model.definition import MAIN
from tests.model.items import KINDS, NEVER_READY
from tests.model.objects import CRD, HELM_KEEP, KEEP, WEBHOOKS, Key, is_hook, key_of, view_of
from tests.model.product import encrypted
from tests.model.templating import EXTERNAL_SECRET, Site, Vaulted, as_yaml, planted_value
from tests.support import sops
from tests.support.objects import config_map

ANNOTATIONS = {"slipway": {KEEP: "true"}, "helm": {HELM_KEEP: "keep"}, "capitals": {HELM_KEEP: "Keep"}}
MIRRORS = {"docker.io": "mirror.test/hub"}
#: The keys of a part that stand in the file as they do in the history.
_LITERAL = (
    *("keep", "adopt", "handover", "replace", "discard", "cascade", "restart_on_change"),
    *("enabled", "state", "timeout", "ignore_fields", "allow_breaking", "image_mirrors"),
)


class Addresses(NamedTuple):
    """What differs from one sandbox to the next."""

    cluster_uid: str
    repository: str
    ca_file: str


@dataclass
class Want:
    """An object that the definition asks for."""

    part: str
    component: str
    view: dict
    is_annotated: bool
    #: The keys of its component, as they stand in the file.
    terms: dict
    #: For a chart's object, the key of its release.
    release: Key | None = None

    def is_create_only(self, key):
        is_charts_crd = key.kind == CRD and self.terms.get("helm", {}).get("crds") == "create"
        return is_charts_crd or bool(self.terms.get("handover"))


@dataclass
class Bundle:
    """All that one run of one platform is given."""

    name: str
    addresses: Addresses
    platform: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    #: What the chart repository serves, by path.
    pages: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    environment: dict = field(default_factory=dict)
    #: Each planted secret, with its way in.
    secrets: dict = field(default_factory=dict)
    wants: dict = field(default_factory=dict)
    #: By part, the component as it stands in the file, under its whole name.
    components: dict = field(default_factory=dict)
    #: By part, the parts that it needs.
    needs: dict = field(default_factory=dict)
    #: By release, the part and its values.
    releases: dict = field(default_factory=dict)


def platform_name(history, platform):
    return history if platform == MAIN else f"{history}-{platform}"


def bundle_of(definition, history, platform, addresses, flaw=None):
    """`flaw` spoils this one run: a component that the server refuses comes `first` or `last`, or a file is `empty`."""
    bundle = Bundle(platform_name(history, platform), addresses)
    keys = dict(definition.keys)
    expanded = {"cluster": addresses.cluster_uid, "record_namespace": f"{history}-b"}
    bundle.platform = {"name": bundle.name, "namespace": f"{history}-a", "timeout": 30, "components": []}
    bundle.platform |= {name: expanded.get(name, value) for name, value in keys.items()}
    for part in definition.parts_of(platform):
        _add_part(bundle, definition, history, part)
    _spoil(bundle, flaw)
    bundle.files["platform.yml"] = as_yaml(bundle.platform)
    return bundle


def _spoil(bundle, flaw):
    """The server's refusal quotes the invalid label, and the secret in it."""
    if flaw is None:
        return
    value = planted_value(bundle.name, "flaw")
    bundle.secrets[value] = "vault"
    refused = {"name": "flawed", "vars": {"quoted": Vaulted(encrypted(value))}}
    refused["definitions"] = [config_map("flawed", labels={"flaw": "not a label: {{ quoted }}"})]
    if flaw == "first":
        bundle.platform["components"].insert(0, refused)
    elif flaw == "last":
        bundle.platform["components"].append({**refused, "needs": "*"})
    elif flaw == "empty":
        bundle.files |= {name: "" for name in bundle.files if name.endswith("objects.yaml.j2")}


def _add_part(bundle, definition, history, part):
    site = Site(history, definition, part, bundle)
    component = {"name": part.short_name, **_keys_of(bundle, part, history)}
    objects = [config_map(f"{part.id}-base", data={"part": site.value(part.id)})]
    for item in definition.items_of(part):
        objects += [_annotated(obj, item) for obj in KINDS[item.kind](item, site)]
        if item.kind == "server":
            where = {"kind": "Secret", "namespace": f"{history}-a", "name": EXTERNAL_SECRET, "path": "data.motto"}
            site.outputs[f"{item.id}_motto"] = {**where, "sensitive": True}
    if part.keys.get("crds") == "skip" and site.is_chart:
        objects = [it for it in objects if it["kind"] != "Widget"]
    excluded = [it for it in objects if part.keys.get("exclude") and it["metadata"]["name"].endswith("-config")]
    if excluded:
        component["exclude"] = [{"kind": it["kind"], "name": it["metadata"]["name"]} for it in excluded]
    if site.outputs and part.is_present:
        component["outputs"] = site.outputs
    if site.webhook_owner and part.is_present and part.keys.get("webhook_owner"):
        component["webhook_owner"] = site.webhook_owner
    if part.is_present:
        component |= _source_of(bundle, part, site, objects)
    if site.vars:
        component["vars"] = site.vars
    _place(bundle, part, site, component)

    terms = {**component, "name": part.name, "needs": part.keys.get("needs")}
    bundle.components[part.id], bundle.needs[part.id] = terms, definition.needed_by(part)
    if not part.is_present:
        return
    namespace, release = f"{history}-{part.namespace}", None
    if site.is_chart:
        release = Key("Release", namespace, part.release or part.name)
        bundle.releases[release] = part.id, component["helm"]["values"]
    for obj in objects:
        key = key_of(obj)
        if key.kind not in (CRD, WEBHOOKS):
            key = key._replace(namespace=key.namespace or namespace)
        is_skipped = obj["kind"] == CRD and site.is_chart and part.keys.get("crds") == "skip"
        if not (is_hook(key) or is_skipped or obj in excluded):
            view = _expected_view(obj, site, part, "image_mirrors" in definition.keys)
            is_annotated = "annotations" in obj["metadata"]
            bundle.wants[key] = Want(part.id, part.name, view, is_annotated, terms, release)


def _annotated(obj, item):
    annotations = ANNOTATIONS.get(item.traits.get("annotation"))
    if annotations and not is_hook(key_of(obj)):
        obj["metadata"]["annotations"] = annotations
    return obj


def _keys_of(bundle, part, history):
    keys = {name: part.keys[name] for name in _LITERAL if name in part.keys}
    if part.namespace != "a":
        keys["namespace"] = f"{history}-{part.namespace}"
    if part.namespace == "c":
        keys["create_namespace"] = True
    if part.keys.get("wait"):
        keys["ready"] = [{"kind": kind, "exists": True, "ignore_generation": True} for kind in NEVER_READY]
    else:
        keys["wait"] = False
    if part.keys.get("wait_for"):
        keys["wait_for"] = [{"kind": "Secret", "namespace": f"{history}-a", "name": EXTERNAL_SECRET}]
    if part.keys.get("patches"):
        patch = [{"op": "add", "path": "/data/patched", "value": "here"}]
        keys["patches"] = [{"target": {"kind": "ConfigMap", "name": f"{part.id}-base"}, "patch": patch}]
    for name in ("after_ready", "before_delete"):
        if part.keys.get(name):
            keys[name] = "tasks.yml"
            bundle.files["tasks.yml"] = "[]\n"
    return keys


def _place(bundle, part, site, component):
    """Puts the component into the platform file, or into a file that this includes."""
    needs = {"needs": part.keys["needs"]} if "needs" in part.keys else {}
    if part.prefix is None:
        bundle.platform["components"].append(component | needs)
        if site.generated:
            bundle.platform.setdefault("generated", {}).update(site.generated)
        return
    switch = {"enabled": component["enabled"]} if "enabled" in component else {}
    component = {key: value for key, value in component.items() if key not in switch}  # the include says it instead
    bundle.files[f"{part.id}.yml"] = as_yaml({"generated": site.generated, "components": [component]})
    prefix = {"prefix": part.prefix} if part.prefix else {}
    include = {"include": f"{part.id}.yml", "vars": {"unused": 1}}
    bundle.platform["components"].append({**include, **prefix, **needs, **switch})


def _expected_view(obj, site, part, is_mirrored):
    view = {name: site.meanings.get(it, it) if isinstance(it, str) else it for name, it in view_of(obj).items()}
    if part.keys.get("patches") and obj["metadata"]["name"].endswith("-base"):
        view["data.patched"] = "here"
    if "image" in view and (is_mirrored or "image_mirrors" in part.keys) and "/" not in view["image"]:
        view["image"] = f"{MIRRORS['docker.io']}/library/{view['image']}"
    return view


def _source_of(bundle, part, site, objects):
    """Outside a chart, the objects that have a secret from SOPS get a file of their own, with `encrypted_regex`."""
    hidden = [it for it in objects if any(value in json.dumps(it) for value in site.sops_values.values())]
    keys = _SOURCES[part.source](bundle, part, site, [it for it in objects if it not in hidden])
    if hidden:
        bundle.files[f"{part.id}-secrets.yaml"] = sops.encrypted(as_yaml(*hidden), "--encrypted-regex=^value$")
        bundle.environment |= sops.environment()
        keys["manifests"] = [*keys.get("manifests", []), f"{part.id}-secrets.yaml"]
    return keys


def _as_definitions(bundle, part, site, objects):
    return {"definitions": objects}


def _as_manifests(bundle, part, site, objects):
    bundle.files[f"{part.id}-objects.yaml.j2"] = as_yaml(*objects)
    return {"manifests": [f"{part.id}-objects.yaml.j2", {"path": "another-environment.yaml", "optional": True}]}


def _as_kustomization(bundle, part, site, objects):
    """Kustomize renders no Jinja, so the objects that need it stay inline."""
    templated = [it for it in objects if "{{" in json.dumps(it)]
    bundle.files[f"{part.id}/objects.yaml"] = as_yaml(*(it for it in objects if it not in templated))
    bundle.files[f"{part.id}/kustomization.yaml"] = as_yaml({"resources": ["objects.yaml"]})
    return {"kustomize": part.id, **({"definitions": templated} if templated else {})}


_SOURCES = {
    "definitions": _as_definitions,
    "manifests": _as_manifests,
    "kustomize": _as_kustomization,
    "helm": as_chart,
}
