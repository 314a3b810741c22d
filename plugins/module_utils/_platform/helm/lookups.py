# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Learns the Secrets that a chart has looked up, from helm's own log of its requests.

A chart may compute the name that it looks up, so its text does not tell.
"""

from __future__ import annotations

import re
from urllib.parse import unquote, urlsplit

from ..._client.discovery import SECRETS
from ..._client.objects import Key
from ..._client.reader import Selection
from ..._redaction import Redactor
from ..run import Run
from .program import without_log

#: With this, helm logs the address and the status of each request, but neither its headers nor its body.
LOG_REQUESTS = "--v=6"

# Older versions log `GET <url> 200 OK`, and newer ones `verb="GET" url="<url>" status="200 OK"`.
_READ_SECRET = re.compile(
    r"""GET\b.*/api/v1(?:/namespaces/(?P<namespace>[^/\s"]+))?/secrets(?:/(?P<name>[^/\s"?]+))?[\s"?].*\b200 OK"""
)


_READ_OBJECT = re.compile(
    r"""GET\b.*/api/v1/namespaces/([^/\s"]+)/(secrets|configmaps|services)/([^/\s"?]+).*\b200 OK"""
)
_URL = re.compile(r"""\bGET\b.*?(https?://[^\s"]+)""")
# A server's address may have a path of its own. A lookup asks for a path that goes on after /api or /apis.
_ABOUT_THE_SERVER = re.compile(r"^(?!.*/apis?/).*/(?:version|apis?)$")
_KINDS = {"secrets": "Secret", "configmaps": "ConfigMap", "services": "Service"}


def objects_read(errors: str) -> set[Key]:
    """The Secrets, ConfigMaps and Services that helm has read by name. The chart's own are among them.

    A key without a name stands for a list of Secrets.
    """
    named = (Key("", _KINDS[plural], place, unquote(name)) for place, plural, name in _READ_OBJECT.findall(errors))
    listed = (Key("", "Secret", place, "") for place, name in _READ_SECRET.findall(errors) if not name)
    return {*named, *listed}


def may_have_looked_up(errors: str) -> bool:
    """False only if the log shows requests, and each is for the server's version or for its index of kinds."""
    paths = [urlsplit(url).path for url in _URL.findall(errors)]
    return not paths or not all(map(_ABOUT_THE_SERVER.search, paths))


def learn_looked_up(run: Run, output: str, errors: str) -> None:
    """`output` and `errors` are all that helm has printed."""
    for namespace, name in sorted(set(_READ_SECRET.findall(errors))):
        if name:
            run.redactor.add_secret(run.cluster.get(SECRETS, namespace, unquote(name), run.brief()) or {})
            continue
        # The chart has listed Secrets. Most of them are none of its business, so only what it printed counts.
        listed = Redactor()
        selection = Selection(namespace or None, fields="type!=helm.sh/release.v1")
        for secret in run.cluster.list(SECRETS, selection, run.brief()).objects:
            listed.add_secret(secret)
        run.redactor.add(*listed.secrets_within([output, without_log(errors)]))
