# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Argo CD's repository and cluster Secrets, from a user's variables. No error here quotes a value."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._client.objects import Object
from .._errors import InputError
from .._values import parse_boolean, parse_names
from .validation import near_miss

_TYPE_LABEL = "argocd.argoproj.io/secret-type"
_REPOSITORY_KEYS = (
    *("url", "type", "name", "project", "username", "password", "bearerToken", "sshPrivateKey", "proxy", "noProxy"),
    *("tlsClientCertData", "tlsClientCertKey", "insecure", "enableLfs", "enableOCI", "forceHttpBasicAuth"),
    *("githubAppID", "githubAppInstallationID", "githubAppPrivateKey", "githubAppEnterpriseBaseUrl"),
    *("gcpServiceAccountKey", "useAzureWorkloadIdentity", "insecureOCIForceHttp", "depth"),
)
#: The start of the Secret's name and its type, by `template` and `write`.
_REPOSITORY_TYPES = {
    (False, False): ("repo", "repository"),
    (True, False): ("creds", "repo-creds"),
    (False, True): ("write-repo", "repository-write"),
    (True, True): ("write-creds", "repo-write-creds"),
}
_CLUSTER_KEYS = ("name", "server", "config", "namespaces", "clusterResources", "project", "shard")
_CONFIG_KEYS = (
    *("bearerToken", "username", "password", "tlsClientConfig", "execProviderConfig", "awsAuthConfig", "proxyUrl"),
    "disableCompression",
)
#: The keys of each mapping inside `config`, with the type of their values. Argo CD reads bytes from base64.
_CONFIG_SECTIONS: dict[str, dict[str, type]] = {
    "tlsClientConfig": {"insecure": bool, "serverName": str, "caData": bytes, "certData": bytes, "keyData": bytes},
    "awsAuthConfig": {"clusterName": str, "roleARN": str, "profile": str},
    "execProviderConfig": {"command": str, "args": list, "env": dict, "apiVersion": str, "installHint": str},
}
_PEM_START = "-----BEGIN "
_METADATA = ("labels", "annotations")


def repository_secret(given: Any, namespace: str, where: str) -> Object:
    """With `template`, the URL is a prefix. With `write`, the credentials are those that the hydrator pushes with."""
    entry = _spelt_right(given, (*_REPOSITORY_KEYS, *_METADATA, "template", "write"), where)
    _require(entry, ("url",), where)
    if "token" in entry:
        raise InputError(f"{where}: Argo CD has no key `token`; an access token goes in `password`, with a `username`")
    is_template = parse_boolean(entry.pop("template", False), f"{where}: template")
    if entry.get("type") == "helm" and not is_template:
        _require(entry, ("name",), where)
    prefix, secret_type = _REPOSITORY_TYPES[is_template, parse_boolean(entry.pop("write", False), f"{where}: write")]
    digest = hashlib.sha256(f"{entry.get('project', '')} {entry['url']}".encode()).hexdigest()[:10]
    return _secret(f"{prefix}-{entry.get('name') or digest}", namespace, secret_type, entry, where)


def cluster_secret(given: Any, namespace: str, where: str) -> Object:
    entry = _spelt_right(given, (*_CLUSTER_KEYS, *_METADATA), where)
    _require(entry, ("name", "server"), where)
    _refuse_misplaced(entry, _CONFIG_KEYS, "config", where)
    for section, keys in _CONFIG_SECTIONS.items():
        _refuse_misplaced(entry, keys, f"config.{section}", where)
    config = entry.get("config", {})
    if isinstance(config, str):
        try:
            config = json.loads(config)
        except ValueError:
            raise InputError(f"{where}: `config` is neither a mapping nor JSON text") from None
    entry["config"] = json.dumps(_cluster_config(config, f"{where}: config"), sort_keys=True)
    if "namespaces" in entry:
        entry["namespaces"] = ",".join(parse_names(entry["namespaces"], f"{where}: namespaces"))
    return _secret(f"cluster-{entry['name']}", namespace, "cluster", entry, where)


def _cluster_config(given: Any, where: str) -> Object:
    """One value of the wrong type makes Argo CD pass over the whole cluster."""
    config = _spelt_right(given, _CONFIG_KEYS, where)
    for section, types in _CONFIG_SECTIONS.items():
        _refuse_misplaced(config, types, section, where)
    for key, value in config.items():
        if key in _CONFIG_SECTIONS:
            config[key] = _section(key, value, f"{where}.{key}")
        elif key in _CONFIG_KEYS:
            config[key] = _typed(value, bool if key == "disableCompression" else str, f"{where}.{key}")
    return config


def _section(name: str, given: Any, where: str) -> Object:
    types = _CONFIG_SECTIONS[name]
    section = _spelt_right(given, types, where)
    # Argo CD ignores an unknown key. The other sections may gain keys, but this one has long been complete.
    if name == "tlsClientConfig" and (unknown := [key for key in section if key not in types]):
        raise InputError(f"{where}: unknown key '{unknown[0]}'; Argo CD knows {', '.join(types)}")
    return {key: _typed(it, types[key], f"{where}.{key}") if key in types else it for key, it in section.items()}


def _typed(value: Any, wanted: type, where: str) -> Any:
    if wanted is bool:
        return parse_boolean(value, where)
    if wanted is dict:
        return _texts(value, where)
    if wanted is list:
        if not isinstance(value, list):
            raise InputError(f"{where}: expected a list")
        return [_typed(item, str, f"{where}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, str):
        raise InputError(f"{where} must be text; put it in quotes")
    return _pem_in_base64(value, where) if wanted is bytes and value else value


def _pem_in_base64(text: str, where: str) -> str:
    """From PEM as it is, or from PEM in base64."""
    if _PEM_START in text:
        return base64.b64encode(text.encode()).decode()
    try:
        decoded = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        decoded = b""
    if _PEM_START.encode() not in decoded:
        raise InputError(f"{where} must be PEM, as it is or in base64. For a file, use the lookup `file`")
    return base64.b64encode(decoded).decode()


def _refuse_misplaced(entry: Object, keys: Iterable[str], parent: str, where: str) -> None:
    inner = set(map(_letters, keys))
    if misplaced := [key for key in entry if _letters(key) in inner]:
        raise InputError(f"{where}: `{misplaced[0]}` belongs under `{parent}`")


def _letters(key: Any) -> str:
    return re.sub(r"[_-]", "", str(key)).lower()


def _secret(name: str, namespace: str, secret_type: str, entry: Object, where: str) -> Object:
    marks = {field: _texts(entry.pop(field, {}), f"{where}: {field}") for field in _METADATA}
    marks["labels"][_TYPE_LABEL] = secret_type
    metadata = {"name": re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-"), "namespace": namespace}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata | {field: entries for field, entries in marks.items() if entries},
        "stringData": _texts(entry, where),
    }


def _spelt_right(given: Any, known: Iterable[str], where: str) -> Object:
    """Argo CD ignores a key that it does not know. So `ssh_private_key` is respelt, and a typo is refused."""
    if not isinstance(given, Mapping):
        raise InputError(f"{where}: expected a mapping")
    by_letters = {key.lower(): key for key in known}
    entry = {}
    for key, value in given.items():
        spelling = by_letters.get(_letters(key))
        if spelling is None and (nearest := near_miss(str(key), by_letters.values())):
            raise InputError(f"{where}: unknown key '{key}'; did you mean '{nearest}'?")
        if value is not None:
            entry[spelling or key] = value
    return entry


def _require(entry: Object, keys: Iterable[str], where: str) -> None:
    for key in keys:
        if not entry.get(key):
            raise InputError(f"{where}: `{key}` is missing")


def _texts(entries: Any, where: str) -> dict[str, str]:
    if not isinstance(entries, Mapping):
        raise InputError(f"{where}: expected a mapping")
    for key, value in entries.items():
        if not isinstance(value, str | int):
            raise InputError(f"{where}: `{key}` must be text; put it in quotes")
    return {key: str(value).lower() if isinstance(value, int) else value for key, value in entries.items()}
