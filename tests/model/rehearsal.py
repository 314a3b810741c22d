"""Rehearses an install as a pull request would: from the files of the last install, on a capture of the sandbox."""

import json
import os
from typing import NamedTuple

from tests.model import product
from tests.model.bundle import Bundle
from tests.model.objects import CLAIM


class Rehearsal(NamedTuple):
    outcome: product.Outcome
    old: Bundle
    #: What the sandbox's audit log has of it.
    writes: list

    def errors(self):
        return [it for it in self.outcome.result.get("problems", []) if it["severity"] == "error"]

    def assumed(self):
        return [subject for entry in self.outcome.result.get("unchecked", []) for subject in entry["subjects"]]


def rehearsal_of(scene, turn):
    old, new, sandbox = scene.installed, turn.bundle, scene.cluster.sandbox
    old_folder, folder = scene.write(old), scene.write(new)
    (scene.output_folder / "cluster.json").write_text(_capture_with_storage(sandbox))
    os.environ.update(old.environment | new.environment)
    variables = {
        **old.variables,
        **new.variables,
        **{f"install_{name}": value for name, value in turn.options.items()},
        "inventory_hostname": "localhost",
        "slipway_connection": {"kubeconfig": str(scene.cluster.audited.kubeconfig)},
        "rehearse_platform_file": str(folder / "platform.yml"),
        "rehearse_from": str(old_folder / "platform.yml"),
        "rehearse_capture": str(scene.output_folder / "cluster.json"),
        "rehearse_report": str(scene.output_folder / "rehearsal.md"),
        "rehearse_programs": str(sandbox.bin_dir),
    }
    with scene.cluster.witnessing() as writes:
        outcome = product.run_module("platform", folder, variables, {"resume": {"role": "rehearse", "step": "start"}})
    return Rehearsal(outcome, old, writes)


def _capture_with_storage(sandbox):
    """The sandbox has no StorageClass. Its runs wait for no claim, but a rehearsal would fail for each."""
    from tests.support.rendering import capture  # the collection can be imported only once a checkout is chosen

    content = json.loads(capture(sandbox.kubeconfig))
    content["kinds"].remove("StorageClass.storage.k8s.io")
    for claim in (it for it in content["objects"] if it["kind"] == CLAIM):
        claim["spec"].setdefault("storageClassName", "standard")
    return json.dumps(content)
