# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The connection options, and how they combine with the environment's K8S_AUTH_* variables."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import Any

from .._errors import InputError
from .._values import parse_boolean, parse_names, require_mapping

CONNECTION_OPTIONS: dict[str, dict[str, Any]] = {
    "kubeconfig": {"type": "raw"},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
    "proxy_headers": {
        "type": "dict",
        "options": {
            "proxy_basic_auth": {"type": "str", "no_log": True},
            "basic_auth": {"type": "str", "no_log": True},
            "user_agent": {"type": "str"},
        },
    },
    "persist_config": {"type": "bool"},
    "impersonate_user": {"type": "str"},
    "impersonate_groups": {"type": "list", "elements": "str"},
}
ALIASES = {alias: name for name, spec in CONNECTION_OPTIONS.items() for alias in spec.get("aliases", [])}
_PROXY_HEADERS = tuple(CONNECTION_OPTIONS["proxy_headers"]["options"])
CREDENTIAL_OPTIONS = ("api_key", "username", "password", "client_cert", "client_key")
_OF_ONE_CLUSTER = ("host", "kubeconfig", "context", "ca_cert", "validate_certs", *CREDENTIAL_OPTIONS)


def combine(options: Mapping[str, Any], environment: Mapping[str, str]) -> dict[str, Any]:
    """The settings that count. A `connection` mapping stands alone; otherwise options beat variables."""
    if options.get("connection"):
        alone = _normalise(require_mapping(options["connection"], [*CONNECTION_OPTIONS, *ALIASES], "connection"))
        if not {"kubeconfig", "context", "host"} & set(alone):  # or a blank in an inventory would pick the default
            raise InputError("connection: it names no cluster; set `kubeconfig`, `context` or `host` in it")
        return alone
    given = _normalise(options)
    inherited = _from_environment(environment)
    return {**{name: value for name, value in inherited.items() if name not in _overruled(given, inherited)}, **given}


def _overruled(given: dict[str, Any], inherited: dict[str, Any]) -> tuple[str, ...]:
    """The variables that describe another cluster or identity than the options do."""
    if "host" in given:
        other = inherited.get("host", given["host"]) != given["host"] or "kubeconfig" in inherited
    else:
        other = ("host" in inherited and ("kubeconfig" in given or "context" in given)) or (
            "kubeconfig" in given and inherited.get("kubeconfig", given["kubeconfig"]) != given["kubeconfig"]
        )
    if other:
        only_context = "host" not in given and "kubeconfig" not in given
        return tuple(name for name in _OF_ONE_CLUSTER if not (only_context and name == "kubeconfig"))
    if "api_key" in given:
        return CREDENTIAL_OPTIONS
    return ("api_key",) if any(name in given for name in CREDENTIAL_OPTIONS) else ()


def _normalise(options: Mapping[str, Any]) -> dict[str, Any]:
    named = {ALIASES.get(name, name): value for name, value in options.items() if value not in (None, "", [], {})}
    settings = {name: value for name, value in named.items() if name in CONNECTION_OPTIONS}
    if isinstance(settings.get("no_proxy"), list):
        settings["no_proxy"] = ",".join(parse_names(settings["no_proxy"], "no_proxy"))
    for name, value in settings.items():  # Ansible has not checked what came from `connection` or a variable
        kind = CONNECTION_OPTIONS[name]["type"]
        if kind == "bool":
            settings[name] = parse_boolean(value, name)
        elif kind in ("str", "path") or isinstance(value, PathLike):
            if isinstance(value, (Mapping, list)):
                raise InputError(f"{name}: expected text, not a {'list' if isinstance(value, list) else 'mapping'}")
            settings[name] = str(value)
    if "impersonate_groups" in settings:
        settings["impersonate_groups"] = parse_names(settings["impersonate_groups"], "impersonate_groups")
    if "proxy_headers" in settings:
        settings["proxy_headers"] = require_mapping(settings["proxy_headers"], _PROXY_HEADERS, "proxy_headers")
    if "host" in settings:
        settings["host"] = server_url(settings["host"])
    return settings


def _from_environment(environment: Mapping[str, str]) -> dict[str, Any]:
    def variable(name: str) -> str:
        return environment.get(f"K8S_AUTH_{name.upper()}", "")

    # An option's own name comes after its alias, so that it wins.
    found: dict[str, Any] = {
        ALIASES.get(name, name): variable(name) for name in [*ALIASES, *CONNECTION_OPTIONS] if variable(name)
    }
    if "validate_certs" in found:
        found["validate_certs"] = found["validate_certs"].lower() not in ("0", "false", "no")
    found["proxy_headers"] = {name: value for name in _PROXY_HEADERS if (value := variable(f"proxy_headers_{name}"))}
    return _normalise(found)


def server_url(host: Any) -> str:
    text = str(host).strip().rstrip("/")
    scheme, separator, rest = text.partition("://")
    return f"{scheme.lower()}://{rest}" if separator else f"https://{text}"
