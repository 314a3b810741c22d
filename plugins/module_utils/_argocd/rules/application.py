# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rule for Argo CD's Application.

An Application has no Ready condition and no observedGeneration, and it keeps saying Synced and Healthy after its spec
has changed. So most of this rule is about telling whether the status is current. Errors and Degraded get the whole
timeout, not the short grace of a crash loop: Argo CD may not look again for three minutes.
"""

from __future__ import annotations

import re
from datetime import datetime

from ..._readiness.context import Context
from ..._readiness.status import UNREPORTED, Object, dig, mapping, mappings, text
from ..._readiness.verdict import Verdict, failed, progressing, ready
from .agent import is_mirror, is_relayed, names_agent
from .application_spec import effective_sources, outdated_part, same_part, same_sources, syncs_by_itself
from .destination import Place, built_in_place

GROUP = "argoproj.io"
REFRESH = "argocd.argoproj.io/refresh"
HYDRATE = "argocd.argoproj.io/hydrate"
SET_REFRESH = "argocd.argoproj.io/application-set-refresh"
DELETION_APPROVED = "argocd.argoproj.io/deletion-approved"
SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
UNFINISHED_PHASES = ("Running", "Terminating")
_GENERATE_PATHS = "argocd.argoproj.io/manifest-generate-paths"
_FAILED_PHASES = ("Failed", "Error")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_MOST_NAMED = 3
_MAX_ERROR = 600  # Argo CD wraps a cause in many layers, and the cause comes last


def application(obj: Object, context: Context) -> Verdict:
    if not is_touched(obj):
        return progressing(f"{UNREPORTED}: {why_untouched(obj)}")
    # While a sync window is closed, Argo CD does not clear a SyncError, even after a sync that succeeded.
    if text(obj, "status", "operationState", "phase") not in _FAILED_PHASES:
        obj = without_old_sync_error(obj)
    problems = errors(obj)
    described = "; ".join([headline(obj), *problems])
    if dig(obj, "metadata", "annotations", REFRESH) is not None:
        reason = f"; {why_untouched(obj)}" if _is_skipped(obj) or is_relayed(obj) else ""
        return progressing(f"no controller has answered the refresh request yet{reason} (last status: {described})")
    if refusal := agents_refusal(obj):
        return failed(refusal)
    if has_operation(obj):
        return progressing(f"{described}; {operation_progress(obj)}")
    # An invalid spec is never compared, so its errors come before the question of what was compared.
    if problems:
        detail = "; ".join([described, *failed_resources(obj)[:_MOST_NAMED]])
        return failed(detail) if _gave_up(obj, context) else progressing(detail)
    return _not_current(obj, context.revision) or _current(obj)


def is_touched(obj: Object) -> bool:
    signs = (("sync", "status"), ("health", "status"), ("conditions",), ("operationState",), ("reconciledAt",))
    return any(dig(obj, "status", *sign) for sign in signs)


def why_untouched(obj: Object) -> str:
    if _is_skipped(obj):
        return f"the annotation {SKIP_RECONCILE} tells Argo CD to ignore this Application"
    namespace = text(obj, "metadata", "namespace") or "its namespace"
    if is_relayed(obj):
        return "is its agent connected to this hub?"
    if names_agent(obj):
        return (
            f"does Argo CD handle Applications in {namespace}, or is an agent of that name connected in managed mode?"
        )
    return f"is Argo CD's application controller running, and does it handle Applications in {namespace}?"


def headline(obj: Object) -> str:
    """Such as "Synced, Healthy at 1a2b3c4"."""
    state = ", ".join(text(obj, "status", part, "status") or "Unknown" for part in ("sync", "health"))
    short = [revision[:7] if _COMMIT.fullmatch(revision) else revision for revision in revisions(obj)]
    return f"{state} at {', '.join(short)}" if short else state


def revisions(obj: Object) -> list[str]:
    return _revisions_in(mapping(obj, "status", "sync"))


def errors(obj: Object) -> list[str]:
    return _conditions_ending(obj, "Error")


def agents_refusal(obj: Object) -> str:
    """A hub puts this in place of the whole status when a managed agent will not take the Application."""
    refusals = _conditions_ending(obj, "AgentError")
    return f"its agent has refused it: {refusals[0]}" if refusals else ""


def warnings(obj: Object) -> list[str]:
    return _conditions_ending(obj, "Warning")


def has_operation(obj: Object) -> bool:
    return obj.get("operation") is not None or text(obj, "status", "operationState", "phase") in UNFINISHED_PHASES


def operation_progress(obj: Object) -> str:
    state = mapping(obj, "status", "operationState")
    if text(state, "phase") not in UNFINISHED_PHASES:
        return "a sync is requested, but no controller has started it yet"
    message = long_text(state.get("message"))
    words = f"a sync is {text(state, 'phase').lower()}" + (f" ({message})" if message else "")
    if not awaits_prune_confirmation(obj):
        return words
    return f"{words}; {confirmation_advice(obj)}"


def confirmation_advice(obj: Object) -> str:
    names = ", ".join(map(resource_name, prunes_to_confirm(obj)[:_MOST_NAMED])) or "a resource"
    if is_mirror(obj):
        return f"pruning {names} needs a confirmation, which an autonomous agent takes only on its own cluster"
    return f"pruning {names} needs a confirmation: use application_sync with prune and confirm_deletion"


def awaits_prune_confirmation(obj: Object) -> bool:
    """`requiresDeletionConfirmation` cannot tell, because Delete=confirm sets it too and holds up no sync."""
    state = mapping(obj, "status", "operationState")
    is_waiting = state.get("phase") == "Running" and "pruning confirmation" in str(state.get("message"))
    return is_waiting and not is_approved_since(obj, state.get("startedAt"))


def is_approved_since(obj: Object, moment: str | None) -> bool:
    """Whether the Application bears an approval that Argo CD accepts for what began at that moment."""
    times = (dig(obj, "metadata", "annotations", DELETION_APPROVED), moment)
    try:
        approved, since = (datetime.strptime(re.sub(r"\.\d+", "", str(time)), "%Y-%m-%dT%H:%M:%S%z") for time in times)
    except ValueError:
        return False
    return approved >= since


def without_old_sync_error(obj: Object) -> Object:
    """A SyncError says that auto-sync cannot get there, so on a Synced Application it is left over."""
    found = mappings(obj, "status", "conditions")
    kept = [entry for entry in found if entry.get("type") != "SyncError"]
    if kept == found or text(obj, "status", "sync", "status") != "Synced":
        return obj
    return {**obj, "status": {**obj["status"], "conditions": kept}}


def awaits_auto_sync(obj: Object) -> bool:
    """Whether a current status shows that the next step is an automatic sync."""
    return (
        syncs_by_itself(mapping(obj, "spec"))
        and text(obj, "status", "sync", "status") == "OutOfSync"
        and dig(obj, "metadata", "annotations", REFRESH) is None
        and not (has_operation(obj) or staleness(obj))
    )


def failed_results(obj: Object) -> list[Object]:
    """The resources and hooks that failed in the last operation."""
    results = mappings(obj, "status", "operationState", "syncResult", "resources")
    return [item for item in results if item.get("status") == "SyncFailed" or item.get("hookPhase") in _FAILED_PHASES]


def failed_resources(obj: Object) -> list[str]:
    return [f"{resource_name(item)}: {long_text(item.get('message')) or 'failed'}" for item in failed_results(obj)]


def resource_name(entry: Object) -> str:
    return f"{text(entry, 'kind')} {'/'.join(filter(None, (text(entry, 'namespace'), text(entry, 'name'))))}"


def long_text(value: object) -> str:
    """One printable line. A long one loses its middle."""
    line = "".join(filter(str.isprintable, " ".join(str(value or "").split())))
    return line if len(line) <= _MAX_ERROR else f"{line[: _MAX_ERROR // 3]} ... {line[-_MAX_ERROR * 2 // 3 :]}"


def staleness(obj: Object) -> str:
    """Why sync and health cannot be believed yet; empty if they can."""
    if part := outdated_part(obj):
        return f"the status does not describe the current {part} yet"
    return "health has not been assessed since the last sync" if predates_last_sync(obj) else ""


def predates_last_sync(obj: Object) -> bool:
    state = mapping(obj, "status", "operationState")
    return not dig(state, "operation", "sync", "dryRun") and _not_compared_since(obj, text(state, "finishedAt"))


def awaits_hydration(obj: Object) -> bool:
    """Whether a request to hydrate is pending. On a hub the annotation stays after the answer, so it is ignored."""
    is_asked = dig(obj, "metadata", "annotations", HYDRATE) is not None and not is_relayed(obj)
    return is_asked and bool(dig(obj, "spec", "sourceHydrator") and _hydrate_operation(obj))


def is_at(obj: Object, revision: str) -> bool:
    return _is_among(revision, [*revisions(obj), *_dry_revisions(obj)])


def branches(obj: Object, revision: str = "") -> set[tuple[str, ...]]:
    """The repository, chart and branch of each source, or only of those that are at `revision`."""
    spec = mapping(obj, "spec")
    pairs = [(source, revisions(obj)[index : index + 1]) for index, source in enumerate(effective_sources(spec))]
    if dry := mapping(spec, "sourceHydrator", "drySource"):
        pairs.append((dry, _dry_revisions(obj)))
    return {_branch(source) for source, found in pairs if not revision or _is_among(revision, found)}


def may_follow(obj: Object, followed: set[tuple[str, ...]]) -> bool:
    """Whether a source may be on one of these branches. Only Git knows which branch HEAD stands for."""
    pairs = ((own, other) for own in branches(obj) for other in followed if own[:-1] == other[:-1])
    return any(own == other or "HEAD" in (own[-1], other[-1]) for own, other in pairs)


def instance_name(obj: Object) -> str:
    """An Application's name in the tracking marks of what it deploys."""
    namespace, name = obj["metadata"].get("namespace"), obj["metadata"]["name"]
    return str(name if namespace == home_of(obj) else f"{namespace}_{name}")


def home_of(obj: Object) -> str:
    """The namespace of the Argo CD that runs it."""
    return str(dig(obj, "status", "controllerNamespace") or obj["metadata"]["namespace"])


def project_of(obj: Object) -> str:
    return str(dig(obj, "spec", "project") or "default")


def child_applications(obj: Object, place: Place | None = None) -> list[tuple[str, str]]:
    """The namespace and name of each Application that an Application may deploy here, or a set generates."""
    return _children(obj, "Application", place)


def child_sets(obj: Object, place: Place | None = None) -> list[tuple[str, str]]:
    return _children(obj, "ApplicationSet", place)


def _children(obj: Object, kind: str, place: Place | None) -> list[tuple[str, str]]:
    if is_relayed(obj):
        # Of what is on an agent's cluster, the hub shows only an autonomous agent's Applications.
        own = {"spec": mapping(obj, "status", "sync", "comparedTo")}
        place = built_in_place(own) if is_mirror(obj) and kind == "Application" else Place.ELSEWHERE
    if obj.get("kind") != "ApplicationSet" and (place or built_in_place(obj)) is Place.ELSEWHERE:
        return []
    home = text(obj, "metadata", "namespace")
    named = [
        (str(entry.get("namespace") or home), str(entry.get("name")))
        for entry in mappings(obj, "status", "resources")
        if (entry.get("group"), entry.get("kind")) == (GROUP, kind)
        and not (entry.get("requiresPruning") or entry.get("hook"))
    ]
    itself = (home, dig(obj, "metadata", "name")) if obj.get("kind") == kind else None
    return [child for child in dict.fromkeys(named) if child != itself]


def prunes_to_confirm(obj: Object) -> list[Object]:
    entries = mappings(obj, "status", "resources")
    return [entry for entry in entries if entry.get("requiresPruning") and entry.get("requiresDeletionConfirmation")]


def _not_current(obj: Object, revision: str) -> Verdict | None:
    """The verdict on a status that is not about the current spec, or not about the awaited revision."""
    if stale := staleness(obj):
        return progressing(f"{stale} (last status: {headline(obj)})")
    if hydration := _hydration(obj, revision):
        return hydration
    if revision and not is_at(obj, revision):
        return progressing(f"{headline(obj)}, but waiting for revision {text(revision)}")
    return None


def _current(obj: Object) -> Verdict:
    """The verdict on a status that can be believed."""
    sync, health = (text(obj, "status", part, "status") for part in ("sync", "health"))
    state = mapping(obj, "status", "operationState")
    last_failure = f"the last sync failed: {long_text(state.get('message'))}"
    has_failed = state.get("phase") in _FAILED_PHASES and _last_sync_is_current(obj)
    if (sync, health) == ("Synced", "Healthy"):
        return ready(headline(obj), note=last_failure if has_failed else "")
    details = [headline(obj), text(obj, "status", "health", "message"), *_unhealthy(obj)]
    if has_failed:
        details += [last_failure, *failed_resources(obj)[:_MOST_NAMED]]
    if sync == "OutOfSync":
        details += _why_out_of_sync(obj)
    return progressing("; ".join(filter(None, [*details, *warnings(obj)])))


def _unhealthy(obj: Object) -> list[str]:
    named = [
        ": ".join(filter(None, (f"{resource_name(entry)} is {health}", text(entry, "health", "message"))))
        for entry in mappings(obj, "status", "resources")
        if (health := text(entry, "health", "status")) in ("Degraded", "Progressing", "Suspended")
    ]
    return named[:_MOST_NAMED]


def _why_out_of_sync(obj: Object) -> list[str]:
    differing = [entry for entry in mappings(obj, "status", "resources") if entry.get("status") == "OutOfSync"]
    names = ", ".join(map(resource_name, differing[:_MOST_NAMED]))
    more = f" and {len(differing) - _MOST_NAMED} more" if len(differing) > _MOST_NAMED else ""
    reasons = [f"out of sync: {names}{more}"] if differing else []
    only_pruning = differing and all(entry.get("requiresPruning") for entry in differing)
    if not syncs_by_itself(mapping(obj, "spec")):
        reasons.append("auto-sync is off, so it needs a sync")
    elif only_pruning and not dig(obj, "spec", "syncPolicy", "automated", "prune"):
        reasons.append("only pruning is left, and automated.prune is off")
    return reasons


def _gave_up(obj: Object, context: Context) -> bool:
    """Auto-sync has used up its retries on this very source and revision, and will not try them again."""
    return (
        all(error.startswith("SyncError") for error in errors(obj))
        and text(obj, "status", "operationState", "phase") in _FAILED_PHASES
        and not staleness(obj)
        and _last_sync_is_current(obj)
        and (not context.revision or is_at(obj, context.revision))
    )


def _last_sync_is_current(obj: Object) -> bool:
    result = mapping(obj, "status", "operationState", "syncResult")
    return _revisions_in(result) == revisions(obj) and same_sources(mapping(obj, "spec"), result)


def _hydration(obj: Object, revision: str) -> Verdict | None:
    """A new dry source shows in the synced branch only once it has been hydrated, and promoted if it was staged."""
    wanted, operation = mapping(obj, "spec", "sourceHydrator"), _hydrate_operation(obj)
    if not wanted:
        return None
    if obstacle := _why_not_hydrated(obj):
        return progressing(obstacle)
    commit, finished = text(operation, "hydratedSHA"), text(operation, "finishedAt")
    stage, target = text(wanted, "hydrateTo", "targetBranch"), text(wanted, "syncSource", "targetBranch")
    if stage not in ("", target) and not _is_promoted(obj, revision):
        return progressing(
            f"{headline(obj)}, but commit {commit[:7]} is staged on {stage} and has not been seen on {target}. "
            "If it was promoted as another commit, name that one in `revision`"
        )
    if commit:
        # Others commit to the branch too. If it is at another commit, a later comparison has included ours.
        is_compared = commit in revisions(obj) or text(obj, "status", "reconciledAt") > finished
    else:
        is_compared = not _not_compared_since(obj, finished)
    return None if is_compared else progressing(f"hydrating (last status: {headline(obj)})")


def _why_not_hydrated(obj: Object) -> str:
    wanted, operation = mapping(obj, "spec", "sourceHydrator"), _hydrate_operation(obj)
    if not operation:
        return "it has never been hydrated: is Argo CD's source hydrator enabled?"
    if not same_part("sourceHydrator", wanted, operation.get("sourceHydrator") or wanted):
        return "the current dry source has not been hydrated yet"
    if operation.get("phase") == "Failed":
        return f"hydration failed: {long_text(operation.get('message'))}"
    if operation.get("phase") != "Hydrated" or awaits_hydration(obj):
        return f"hydrating (last status: {headline(obj)})"
    return ""


def _is_promoted(obj: Object, revision: str) -> bool:
    """Whether the hydrated commit has reached the synced branch.

    A merge makes a new commit, and the status does not say what it contains. Then only its time can tell.
    """
    operation, synced = _hydrate_operation(obj), revisions(obj)
    if text(operation, "hydratedSHA") in synced:
        return True
    if revision:
        return _is_among(revision, synced)
    times = [
        text(entry, "deployedAt") for entry in mappings(obj, "status", "history") if _revisions_in(entry) == synced
    ]
    return min(times, default="") > text(operation, "finishedAt")


def _hydrate_operation(obj: Object) -> Object:
    return mapping(obj, "status", "sourceHydrator", "currentOperation")


def _dry_revisions(obj: Object) -> list[str]:
    """The commits of the dry source that need no more hydration.

    A commit that was only compared counts if the Application has paths to watch, since it may have changed none of
    them. Without such paths, that commit is still waiting to be hydrated.
    """
    status = mapping(obj, "status", "sourceHydrator") if dig(obj, "spec", "sourceHydrator") else {}
    skipped = [text(status, "lastComparedDryRevision")] if dig(obj, "metadata", "annotations", _GENERATE_PATHS) else []
    return [text(status, "lastSuccessfulOperation", "drySHA"), *skipped]


def _is_among(revision: str, seen: list[str]) -> bool:
    commit = revision.lower()
    return revision in seen or bool(_COMMIT.fullmatch(commit) and any(found.startswith(commit) for found in seen))


def _branch(source: Object) -> tuple[str, ...]:
    """One repository has many addresses: by HTTPS or SSH, and with or without a user or `.git`."""
    address = re.sub(r"^(\w+://)?([^/]*@)?", "", str(source.get("repoURL") or "").strip().lower())
    branch = str(source.get("targetRevision") or "HEAD").removeprefix("refs/heads/")
    return address.replace(":", "/").rstrip("/").removesuffix(".git"), text(source, "chart"), branch


def _revisions_in(record: Object) -> list[str]:
    several = record.get("revisions")
    return list(filter(None, map(text, several if several and isinstance(several, list) else [record.get("revision")])))


def _not_compared_since(obj: Object, moment: str) -> bool:
    # Both times are the controller's, in UTC and whole seconds, so they sort as text.
    return text(obj, "status", "reconciledAt") < moment


def _is_skipped(obj: Object) -> bool:
    return text(obj, "metadata", "annotations", SKIP_RECONCILE).lower() in ("true", "t", "1")


def _conditions_ending(obj: Object, suffix: str) -> list[str]:
    found = [entry for entry in mappings(obj, "status", "conditions") if text(entry, "type").endswith(suffix)]
    return [f"{text(entry, 'type')}: {long_text(entry.get('message'))}" for entry in found]
