"""Helm's stored release describes what its chart owns now."""

import base64
import gzip
import json

import yaml

from tests.model.objects import CRD, secret_values


def a_stored_release_is_the_present_state(scene, turn):
    source = turn.bundle if turn.action == "install" else turn.target
    for key, (part, values) in source.releases.items() if turn.has_succeeded and source else ():
        release, terms = _deployed(turn.after, key), source.components.get(part, {})
        is_stored = terms.get("helm", {}).get("store_release", not (terms.get("handover") or "protect" in scene.words))
        if not is_stored or turn.only is not None or not terms.get("enabled", True):
            continue
        if release is None:
            if turn.action == "install" and any(
                turn.bundle.wants[it].release == key for it in turn.changes.keys() & turn.promised
            ):
                yield "install changed a chart's objects, and stored no release", key
            continue
        if (turn.action == "rollback" or terms.get("handover")) and _deployed(turn.before, key) == release:
            continue
        if not set(values) <= set(release.get("config") or {}):
            yield f"{turn.action} stored a release without the chart's values", key
        if turn.action == "install":
            yield from _compare_objects(scene, turn, key, release)


def _compare_objects(scene, turn, key, release):
    stored = {(it["kind"], it["metadata"]["name"]) for it in yaml.safe_load_all(release["manifest"]) if it}
    wanted = {it for it, want in turn.bundle.wants.items() if want.release == key and it.kind != CRD}
    if extra := stored - {(it.kind, it.name) for it in wanted}:
        yield "a stored release has an object that its chart does not", sorted(extra)
    ours = {(it.kind, it.name) for it in wanted if not scene.ledger.entries[it].may_stay}
    if missing := ours - stored:
        yield "a stored release lacks an object of its chart", sorted(missing)


def _deployed(objects, release):
    wanted = {"owner": "helm", "name": release.name, "status": "deployed"}
    for key, obj in objects.items():
        labels = obj["metadata"].get("labels", {})
        if key.namespace == release.namespace and wanted.items() <= labels.items():
            return json.loads(gzip.decompress(base64.b64decode(secret_values(obj)["release"])))
    return None


INVARIANTS = [a_stored_release_is_the_present_state]
