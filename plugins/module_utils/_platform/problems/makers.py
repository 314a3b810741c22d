# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which objects come about because of another: surely, as a Certificate's Secret does, or only perhaps. It is pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..._client.objects import Key, Object, annotations_of, dig, key_of
from ..._readiness.rules import is_built_in
from ..._readiness.status import mappings
from ..model.fields import leaves
from ..model.kinds import CLAIM, CONFIG_MAP, CRD, JOB, POD, SECRET, VOLUME
from .existing import classes_offered
from .pods import CRON_JOB, claim_templates, template_of
from .references import CLUSTER_ISSUER, INGRESS, RBAC, STORAGE_CLASS, is_given_certificates, kind_key

#: Where a custom resource names the Secret that its controller makes. The Secret has the resource's name otherwise.
_SECRET_NAMES = {
    ("cert-manager.io", "Certificate"): ("spec", "secretName"),
    ("external-secrets.io", "ExternalSecret"): ("spec", "target", "name"),
    ("bitnami.com", "SealedSecret"): ("metadata", "name"),
}
_SERVING_CERTIFICATE = "service.beta.openshift.io/serving-cert-secret-name"
#: The custom resources that only configure their controller.
_MAKE_NOTHING = {"ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "Issuer", "HTTPRoute", "AppProject"}
#: The API groups whose objects install whatever a repository or a policy says, in any namespace.
_INSTALLERS = ("argoproj.io", "toolkit.fluxcd.io", "operators.coreos.com", "helm.cattle.io", "kyverno.io")
_BUILT_IN_WRITERS = ("cluster-admin", "admin", "edit")


def brought_by(obj: Object) -> Iterator[Key]:
    """The object itself, and what will surely be there because of it."""
    key = key_of(obj)
    yield key
    if key.group_kind == CRD:
        yield kind_key(dig(obj, "spec", "group"), dig(obj, "spec", "names", "kind"))
    elif key.group_kind in (STORAGE_CLASS, VOLUME):
        offered = classes_offered([], [obj]) if key.group_kind == VOLUME else classes_offered([obj], [])
        yield from (Key(*STORAGE_CLASS, "", name) for name in offered)
    elif key.group_kind == CLUSTER_ISSUER:
        yield key._replace(namespace="")  # until its kind is served, it is taken to have a namespace
    elif key.group_kind in _SECRET_NAMES:
        yield Key(*SECRET, key.namespace, str(dig(obj, *_SECRET_NAMES[key.group_kind]) or key.name))
    elif key.group_kind == INGRESS and is_given_certificates(obj):
        yield from (Key(*SECRET, key.namespace, str(tls.get("secretName"))) for tls in mappings(obj, "spec", "tls"))
    if secret := annotations_of(obj).get(_SERVING_CERTIFICATE):
        yield Key(*SECRET, key.namespace, secret)


def possible_maker(target: Key, user: Key, objects: Sequence[Object], is_own: bool) -> Key | None:
    """One of a component's objects and hooks that may make the target, or fill it in.

    `user` is the object that refers to the target, and `is_own` says that it is in this component.
    """
    others = [obj for obj in objects if key_of(obj) != user]
    candidates = (
        _with_the_right(objects, target, is_own),
        (obj for obj in others if _is_claim_of(target, obj) or _is_custom_maker(obj, target)),
        (obj for obj in others if _is_job(obj) and is_own and target.group_kind in (SECRET, CONFIG_MAP)),
    )
    return next((key_of(obj) for found in candidates for obj in found), None)


def _is_job(obj: Object) -> bool:
    """A Job may have credentials that no role of the platform shows."""
    return key_of(obj).group_kind in (JOB, CRON_JOB, POD)


def _is_claim_of(target: Key, workload: Object) -> bool:
    key = key_of(workload)
    prefixes = tuple(f"{name}-{key.name}-" for name in claim_templates(workload))
    return (target.group_kind, target.namespace) == (CLAIM, key.namespace) and target.name.startswith(prefixes)


def _is_custom_maker(obj: Object, target: Key) -> bool:
    """Whether the controller of this custom resource may make the target."""
    key = key_of(obj)
    if is_built_in(key.group) or key.kind in _MAKE_NOTHING:
        return False
    if key.group_kind in _SECRET_NAMES:
        return False  # `brought_by` knows all that it makes
    is_beside = bool(target.namespace) and target.namespace == key.namespace
    is_storage = target.group_kind == STORAGE_CLASS and "Storage" in key.kind
    if is_beside or is_storage or key.group.endswith(_INSTALLERS):
        return True
    return target.name.startswith(key.name) or any(value == target.name for _keys, value in leaves(obj.get("spec")))


def _with_the_right(objects: Sequence[Object], target: Key, is_own: bool) -> Iterator[Object]:
    """The workloads and hooks whose account may write the target, the Jobs first.

    Another component's controller does not count if its right is to every namespace, or to every kind. Such a
    controller acts only when a custom resource asks it to.
    """
    roles = {key_of(obj): obj for obj in objects if key_of(obj).group == RBAC}
    accounts = set()
    for key, binding in roles.items():
        kind, name = str(dig(binding, "roleRef", "kind")), str(dig(binding, "roleRef", "name"))
        role = roles.get(Key(RBAC, kind, key.namespace if kind == "Role" else "", name))
        reaches = key.namespace == target.namespace or (is_own and not key.namespace)
        counts_all = is_own or bool(key.namespace)
        is_built_in_writer = counts_all and kind == "ClusterRole" and name in _BUILT_IN_WRITERS
        if reaches and (is_built_in_writer or _may_write(mappings(role, "rules"), target, counts_all)):
            subjects = mappings(binding, "subjects")
            accounts |= {(str(who.get("namespace") or key.namespace), str(who.get("name"))) for who in subjects}
    for obj in sorted(objects, key=lambda obj: not _is_job(obj)) if accounts else ():
        if template := template_of(obj):
            account = template["spec"].get("serviceAccountName") or template["spec"].get("serviceAccount")
            if (key_of(obj).namespace, str(account or "default")) in accounts:
                yield obj


def _may_write(rules: Iterable[Object], target: Key, counts_all: bool) -> bool:
    """With `counts_all`, a right to every kind will do."""
    kind = target.kind.lower()
    wanted = {
        "apiGroups": (target.group, "*"),
        "resources": (f"{kind}es" if kind.endswith("s") else f"{kind}s", *(["*"] if counts_all else [])),
        "verbs": ("create", "update", "patch", "*"),
    }

    def has_any(rule: Object, field: str, words: Iterable[str]) -> bool:
        return isinstance(rule.get(field), list) and any(word in rule[field] for word in words)

    return any(
        all(has_any(rule, field, words) for field, words in wanted.items())
        and (not rule.get("resourceNames") or has_any(rule, "resourceNames", [target.name]))
        for rule in rules
    )
