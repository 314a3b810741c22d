# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How a role ends when its run has failed: with the cause, once, and a next step that fits the cause."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleActionFail

from .display import fits_in_an_event

#: Words of a failure's message, and the step that follows from them. The first that matches is given.
NEXT_STEPS = {
    "no cluster is configured": "Set KUBECONFIG or `slipway_connection`. `kubectl cluster-info` shows if it works.",
    "Find out why it has changed": "Ask the publisher, or compare the two. If you trust it, run that command.",
    "slipway.k8s.deps": "Do as the message says, and commit the lock file.",
    "deps_upgrade": "Correct the variable, and run again.",
    "helm pull failed": "Check the chart's name, version, address and login. `helm show chart` tries them alone.",
    "lacks rights that the run needs": "Have these rights granted. docs/reference/permissions.md has the roles.",
    "is locked by": "Let the other run end, and start this one again.",
    "lost the lock": "Let any run that took over end, and start this one again.",
    "tasks did not finish": "Correct that task, whose own error is above. The next run starts its file again.",
    "belongs to platform": "Take the object out of one of the two platforms. docs/guides/migrating.md shows how.",
    "flux suspend": "Stop Flux from managing the object, and run again. docs/guides/from-flux.md has the steps.",
    "cannot be changed": "Put the old value back, or let the component `replace` the object.",
    "failed calling webhook": "Bring the webhook's backend up. The playbook slipway.k8s.status lists dead webhooks.",
    "no controller has reported yet": "Check that the kind's controller runs, and that it watches this namespace.",
    "belongs on the cluster": "Choose that cluster with `slipway_connection` or your kubeconfig's context.",
    "Set `create_namespace: true`": "Have the platform create the Namespace, and run again.",
    "is protected": "If you do mean this platform, confirm with its name.",
    "no platform was given": "Name the platform, as in `-e platform_file=platform.yml`.",
    "broken YAML": "Correct the file at that line, and run again.",
    "is undefined": "Correct the variable's name, or define it in the platform's `vars`, in group_vars/ or with -e.",
    "does not exist (looked": "Correct the path, or put the file in one of those places.",
    "ImagePull": "Correct the image's name or tag, or give the Pod a pull secret for its registry.",
    "Unschedulable": "Make room on a node, or change the Pod's requests, selectors or claims.",
    "finalizer": "Bring up the controller that owns the finalizer. If it is gone for good, use `remove_finalizers`.",
}
_OBJECT = re.compile(r"\b([A-Z][a-z]*[A-Za-z0-9]+) ([a-z0-9][a-z0-9-]*)/([a-z0-9][a-z0-9.-]*[a-z0-9]|[a-z0-9])")
_PLACE = re.compile(r"[\w./~-]+\.(?:ya?ml|json|j2)(?::\d+)?\b")


class RunFailed(AnsibleActionFail):  # type: ignore[misc]
    """From ansible-core 2.19, a task that returns a failure has it printed twice, around an excerpt of the task."""

    omit_exception_key = True


def fail(failure: dict[str, Any]) -> dict[str, Any]:
    """End the task with this result."""
    if hasattr(AnsibleActionFail, "omit_exception_key"):
        raise RunFailed(failure["msg"], result=failure)
    return failure


def explain_failure(result: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The result of a role's last task, and the lines to print before it. `result` is masked already."""
    lines = str(result.get("msg") or "the run gave no reason").splitlines()
    length = 2 if lines[0].endswith(":") else 1
    cause, details = " ".join(line.strip() for line in lines[:length]), lines[length:]
    # Ansible sorts the keys. With the last one, it prints each of them and each detail on a line of its own.
    failure = {"failed": True, "changed": False, "msg": cause, "next": next_step(result)}
    failure["_ansible_verbose_always"] = True
    if not details:
        return failure, []
    whole = {**failure, "msg_details": details}
    return (whole, []) if fits_in_an_event(whole) else (failure, details)


def next_step(result: Mapping[str, Any]) -> str:
    message, advice = str(result.get("msg", "")), str(result.get("advice") or "")
    failed = [component["name"] for component in result.get("components", ()) if component["verdict"] == "failed"]
    if advice and not failed:
        return advice
    step = next((step for words, step in NEXT_STEPS.items() if words in message), None)
    if step is None and failed and (rollback := result.get("rollback") or {}).get("result") == "succeeded":
        step = f"The platform is back at revision {rollback['to']}. Correct component {failed[0]}, and install again."
    if step is None:
        step = _step_for_component(failed[0], message) if failed else _step_before_any_component(result)
    return f"{step} {advice}".strip()


def _step_for_component(component: str, message: str) -> str:
    found = _OBJECT.search(message)
    if not found:
        return f"Correct component {component} and run again. The components that are done are not changed again."
    kind, namespace, name = found.groups()
    if re.search(r"\b(is invalid|Invalid value|Required value|not declared in schema|denied|forbidden)\b", message):
        return f"The server refused {kind} {name}. Correct it in component {component}, and check that with a plan."
    return (
        f"Look at it with `kubectl describe {kind.lower()} {name} -n {namespace}`. "
        f"The next run goes on at component {component}."
    )


def _step_before_any_component(result: Mapping[str, Any]) -> str:
    message = str(result.get("msg", ""))
    server = str(result.get("server", ""))
    if server and server.partition("://")[2] in message:
        return f"Check that `kubectl cluster-info` reaches {server} with the same credentials."
    if re.search(r"[.;] (Set|To|Give|Install|Use|Put|Move|Run|If|A relative|set|give|put|use) ", message):
        return "Do as the message says, and run again."
    # A message also names the file of an object that is right, if something on the cluster is in its way.
    place = _PLACE.search(message)
    where = place[0] if place else "the platform, in a variable"
    return f"Remove the cause, which may be in {where} or on the cluster, and run again."
