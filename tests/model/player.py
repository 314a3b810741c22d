"""Plays a history, which is a list of steps. In a step, `do` names a function, and the rest are its arguments."""

import copy
import json
import shutil
import tempfile
from pathlib import Path

from tests.model.edits import EDITS
from tests.model.events import EVENTS
from tests.model.runs import RUNS
from tests.model.scene import Scene

STEPS = {**EDITS, **EVENTS, **RUNS}


def play(cluster, checkout, history, keep_going=False, show=lambda line: None):
    """The findings, one for each fault. Without `keep_going`, the history ends with the first step that has any."""
    folder = Path(tempfile.mkdtemp(dir=cluster.sandbox.directory))
    with Scene(cluster, checkout, folder, lambda turn: show(_described(turn))) as scene:
        for step in history:
            show(json.dumps(step))
            _take_step(scene, copy.deepcopy(step))
            if scene.findings and not keep_going:
                break
    shutil.rmtree(folder)
    return list(scene.findings.values())


def _take_step(scene, step):
    scene.steps += 1
    scene.words |= {*step, *(it for it in step.values() if isinstance(it, str))}
    name = step.pop("do")
    if step.get("kind") == "application":
        scene.world.deploy_from_git(step["item"])
    STEPS[name](scene.definition if name in EDITS else scene, **step)


def _described(turn):
    result = turn.outcome.result
    lines = [f"{'killed: ' * turn.was_killed}{turn.outcome.message}", *result.get("changes", [])]
    if turn.rehearsal and not turn.is_plan:
        lines.append(turn.rehearsal.outcome.message)
    lines += [f"used the kept rendering of {release}" for release, _kept, _fresh in turn.outcome.renderings]
    for part in (result, result.get("rollback", {})):
        lines += [*part.get("notes", []), *(f"kept {it['object']}: {it['reason']}" for it in part.get("kept", []))]
    return "\n".join(f"      {it}" for line in lines for it in line.splitlines())
