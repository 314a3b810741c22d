"""A control plane whose audit log tells what one account wrote."""

import json
import re
import secrets
from contextlib import contextmanager
from types import SimpleNamespace

from tools.sandbox import ControlPlane

_WRITES = {"level": "RequestResponse", "users": ["audited"], "verbs": ["create", "update", "patch", "delete"]}
_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [_WRITES, {"level": "None"}],
}
# What the server and its controllers keep up, and our own marks, which diffs leave out.
_UNSHOWN = re.compile(
    r"\.status|\.metadata\.(managedFields|resourceVersion|generation|uid|creationTimestamp|finalizers)"
    r"|.*\.(slipway\.dev/(platform|created-by)|deployment\.kubernetes\.io/revision)$"
)


class AuditedControlPlane(ControlPlane):
    """Give `audited` to a task in the place of a sandbox."""

    @contextmanager
    def writes(self):
        """A list that has, once the block ends, the audit events of the writes that the server stored meanwhile."""
        events = []
        with (self.directory / "audit.jsonl").open() as log:
            log.seek(0, 2)
            yield events
            events += [event for event in map(json.loads, log) if _was_stored(event)]

    def _prepare(self):
        super()._prepare()
        token = secrets.token_hex(16)
        with (self.directory / "tokens.csv").open("a") as tokens:
            tokens.write(f"{token},audited,audited,system:masters\n")
        kubeconfig = self.write_kubeconfig(user={"token": token})
        self.audited = SimpleNamespace(kubeconfig=kubeconfig, token=token, env=self.env, directory=self.directory)
        (self.directory / "audit.jsonl").touch()
        (self.directory / "audit.json").write_text(json.dumps(_POLICY))

    def _apiserver_flags(self):
        files = {"policy-file": "audit.json", "log-path": "audit.jsonl"}
        flags = [f"--audit-{flag}={self.directory / name}" for flag, name in files.items()]
        return [*super()._apiserver_flags(), *flags, "--audit-log-maxsize=10000"]


def _was_stored(event):
    is_dry = "dryRun=" in event["requestURI"] or (event["verb"] == "delete" and event["requestObject"].get("dryRun"))
    return event["responseStatus"]["code"] < 300 and not is_dry


def _leaves(value, path=""):
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {} if _UNSHOWN.match(path) or value is None else {path: value}
    return {leaf: it for key, inner in value.items() for leaf, it in _leaves(inner, f"{path}.{key}").items()}


def changed_fields(before, after):
    old, new = _leaves(before), _leaves(after)
    return {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
