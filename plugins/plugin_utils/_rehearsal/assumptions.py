# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a rehearsal cannot test, in the words of its report. It is pure."""

from __future__ import annotations

from ...module_utils._client.objects import Object, annotations_of, dig, key_of
from ...module_utils._platform.model.kinds import API_SERVICE, CRD, JOB
from ...module_utils._platform.problems.pods import CRON_JOB, template_of
from .disarming import DISARMED

RUNNING = "no container ran, so the images, commands and probes of these are taken to work"
JOBS = "no container ran, so these Jobs and hooks are taken to succeed"
PLACED = "these name their Node, so no scheduler has checked that their Pods fit it"
CRON_JOBS = "these CronJobs started no Job"
WEBHOOKS = "these webhooks were not called, so they are taken to accept every object as it is"
CONVERSIONS = "the conversion webhooks of these CRDs were not called"
API_SERVICES = "these APIServices are taken to be available, and served nothing"
READY = "what would make these ready did not run, so they are taken to be ready"
FINALIZERS = "the controllers behind these finalizers did not run, so they are taken to let go"
MADE = "what would make these did not run, so they are taken to appear"
KINDS = "no schema is known for these kinds, so their objects are taken to be valid and to work"
OUTPUTS = "what would set these outputs did not run, so they got made-up values"
TASKS = "these task files did not run"
VALUES = "a capture has no values, so these are taken to have the keys that Pods read"
CLUSTER = "the real cluster may differ in"
NOT_IMITATED = "these parts of the capture were not imitated"
UNLISTED = "the capture could not list these"
EXISTING = "the cluster has these already, but a capture has too little of them to test their update"
INVENTORIES = "the change of these inventory files was not rehearsed, since both versions got the new ones"
STEPS = "these steps were not rehearsed"
#: Their subjects are phrases, where those of the other reasons are names.
IN_WORDS = (CLUSTER, NOT_IMITATED, UNLISTED, STEPS)


def assumed_of(obj: Object) -> list[str]:
    """What is taken for granted of an object that has been written."""
    names_its_node = dig(template_of(obj), "spec", "nodeName")
    return list(filter(None, (_what_did_not_run(obj), PLACED if names_its_node else None)))


def _what_did_not_run(obj: Object) -> str | None:
    key = key_of(obj)
    if key.kind.endswith("WebhookConfiguration") and key.group == "admissionregistration.k8s.io":
        return WEBHOOKS
    if DISARMED in annotations_of(obj):
        return {CRD: CONVERSIONS, API_SERVICE: API_SERVICES}.get(key.group_kind)
    if not (template := template_of(obj)):
        return None
    if key.group_kind == CRON_JOB:
        return CRON_JOBS
    return JOBS if key.group_kind == JOB or template["spec"].get("restartPolicy", "Always") != "Always" else RUNNING
