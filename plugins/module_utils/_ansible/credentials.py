# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the credentials in a task's options and environment, before anything can fail and quote them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .._secrets.rule import named_values, url_credentials

_CONNECTION = ("connection", "kubeconfig", "proxy", "proxy_headers", "api_key", "password")
_NAMES = frozenset(
    (
        *("api_key", "password", "proxy_basic_auth", "basic_auth"),
        *("token", "client-key-data", "client-secret", "id-token", "refresh-token", "access-token"),
        *("K8S_AUTH_API_KEY", "K8S_AUTH_PASSWORD"),
    )
)


def credentials_in(options: Mapping[str, Any], environment: Mapping[str, Any]) -> Iterator[str]:
    settings = {name: options.get(name) for name in _CONNECTION}
    variables = {name: value for name, value in environment.items() if name.startswith("K8S_AUTH_")}
    for names, value in named_values([settings, variables]):
        if names[-1] in _NAMES:
            yield value
        else:
            yield from url_credentials(value)
