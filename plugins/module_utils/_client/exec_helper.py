# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A kubeconfig's `exec` credential helper, run as kubectl runs it when there is no terminal.

The `kubernetes` package ignores `interactiveMode`, holds back what a helper says until it ends, and tells it no CA.
"""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .errors import CannotConnect
from .kubeconfig import Entry
from .objects import dig

_EXTENSION = "client.authentication.k8s.io/exec"
_TICK_SECONDS = 1.0
_LONGEST_COMPLAINT = 2000
# A helper may log a token that we do not know yet. An address stays, because a login needs it whole.
_ADDRESS_OR_TOKEN = re.compile(r"(https?://\S+)|(?<![\w+/.~=-])(?=[\w+/.~=-]*\d)\w[\w+/.~=-]{31,}")


class Answer(NamedTuple):
    token: str
    certificate: bytes
    key: bytes
    expires: float


def cluster_info(cluster: Entry, server: str, ca: bytes, verify: bool, proxy: str) -> dict[str, Any]:
    """What `provideClusterInfo` tells a helper: the connection as it is made, with the options laid over the file."""
    extensions = cluster.values.get("extensions")
    named = (
        {dig(entry, "name"): dig(entry, "extension") for entry in extensions} if isinstance(extensions, list) else {}
    )
    info = {
        "server": server,
        "tls-server-name": cluster.values.get("tls-server-name"),
        "insecure-skip-tls-verify": not verify,
        "certificate-authority-data": base64.b64encode(ca).decode(),
        "proxy-url": proxy,
        "disable-compression": cluster.values.get("disable-compression"),
        "config": named.get(_EXTENSION),
    }
    return {key: value for key, value in info.items() if value}


def ask_helper(
    user: Entry, cluster: Mapping[str, Any], environment: Mapping[str, str], say: Callable[[str], None]
) -> Answer:
    """`say` gets each line that the helper writes to stderr while it keeps us waiting."""
    helper = user.values["exec"]
    for key in ("command", "apiVersion"):
        if not helper.get(key):
            raise CannotConnect(f"`exec` in the kubeconfig has no `{key}`")
    command = str(helper["command"])
    subject = f"the kubeconfig's credential helper `{command}`"
    spec = {"interactive": False, **({"cluster": cluster} if helper.get("provideClusterInfo") else {})}
    request = json.dumps({"apiVersion": helper["apiVersion"], "kind": "ExecCredential", "spec": spec}, default=str)
    try:
        own = {str(item["name"]): str(item["value"]) for item in helper.get("env") or []}
        arguments = [user.source.locate(command) if os.sep in command else command, *map(str, helper.get("args") or [])]
    except (KeyError, TypeError):
        raise CannotConnect(f"{subject} needs lists as `args` and `env`, the latter of `name` and `value`") from None
    variables = {**os.environ, **environment, **own, "KUBERNETES_EXEC_INFO": request}
    try:
        code, output, complaint = _run(arguments, variables, lambda line: say(f"{command}: {line}"))
    except (OSError, ValueError) as error:
        raise CannotConnect(f"{subject} failed: {error} {helper.get('installHint') or ''}".rstrip()) from error
    if code:
        needs_terminal = helper.get("interactiveMode") == "Always"
        hint = " (it has `interactiveMode: Always`, and a task has no terminal: log in first)" if needs_terminal else ""
        words = "\n".join(_lines(complaint))[-_LONGEST_COMPLAINT:]
        raise CannotConnect(f"{subject} failed: it returned {code}. {words}".rstrip() + hint)
    return _read_answer(output, helper["apiVersion"], subject)


def _run(arguments: list[str], variables: dict[str, str], say: Callable[[str], None]) -> tuple[int, bytes, bytes]:
    """Text is passed on once the helper has gone quiet after it, so that a helper that just works shows nothing."""
    pipe, seen, told = subprocess.PIPE, b"", 0
    # Ansible's run_command returns only when the program has ended, and the client does not import Ansible.
    # pylint: disable-next=ansible-bad-function
    with subprocess.Popen(arguments, env=variables, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as process:
        while True:
            has_ended = process.poll() is not None
            try:
                output, complaint = process.communicate(timeout=_TICK_SECONDS)
                return process.returncode, output, complaint
            except subprocess.TimeoutExpired as waiting:
                output, complaint = waiting.stdout or b"", waiting.stderr or b""
            if has_ended:  # something that it started, such as a browser, keeps the pipes open
                return process.returncode, output, complaint
            end = len(seen) if seen == complaint else max(told, seen.rfind(b"\n") + 1)
            if process.poll() is None:
                for line in _lines(seen[told:end]):
                    say(line)
            seen, told = complaint, end


def _lines(said: bytes) -> list[str]:
    text = _ADDRESS_OR_TOKEN.sub(lambda found: found[1] or "********", said.decode(errors="replace"))
    return [line.strip() for line in text.splitlines() if line.strip()]


def _read_answer(output: bytes, api_version: str, subject: str) -> Answer:
    """No error quotes the output, which may hold a credential."""
    try:
        answer = json.loads(output)
    except ValueError:
        raise CannotConnect(f"{subject} failed: its output is not JSON") from None
    if (dig(answer, "kind"), dig(answer, "apiVersion")) != ("ExecCredential", api_version):
        raise CannotConnect(f"{subject} failed: its output is not an ExecCredential of {api_version}")
    if not isinstance(status := answer.get("status"), dict):
        raise CannotConnect(f"{subject} gave no `status`")
    token, certificate, key = (
        str(status.get(field) or "") for field in ("token", "clientCertificateData", "clientKeyData")
    )
    if (certificate and not key) or (key and not certificate):
        raise CannotConnect(f"{subject} gave only one of a certificate and its key")
    if not (token or certificate):
        raise CannotConnect(f"{subject} gave neither a token nor a certificate")
    return Answer(token, certificate.encode(), key.encode(), _expiry(status.get("expirationTimestamp"), subject))


def _expiry(timestamp: Any, subject: str) -> float:
    if not timestamp:
        return float("inf")
    # Importing `kubernetes` takes a quarter of a second. Python 3.10 itself reads only some of RFC 3339.
    from kubernetes.config.dateutil import parse_rfc3339

    try:
        return float(parse_rfc3339(timestamp).timestamp())
    except (AttributeError, TypeError, ValueError):
        raise CannotConnect(f"{subject} failed: its `expirationTimestamp` is not a time") from None
