"""Plays one history three times side by side, and compares after each step."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.differential import differences
from tests.differential.generator import generate
from tests.differential.players import HelmPlayer, SlipwayPlayer
from tests.differential.view import CRD, CRD_API, crds_of, view_of
from tests.support.names import unique_name
from tests.support.objects import config_map
from tools.sandbox.programs import helm_3_programs


@dataclass
class Verdict:
    #: The steps that were compared.
    steps: list = field(default_factory=list)
    #: A text for each aspect of the last step in which we differ from both Helms.
    faults: list = field(default_factory=list)


def play(sandbox, api, seed, folder, granted):
    """`granted` has the names of the intended differences. An odd seed renders with Helm 3, an even one with Helm 4."""
    helm_3, helm_4, stem = helm_3_programs(), sandbox.bin_dir, unique_name(f"s{seed}")
    players = [
        HelmPlayer("Helm 3", sandbox.audited, helm_3, f"{stem}-helm3", folder),
        HelmPlayer("Helm 4", sandbox.audited, helm_4, f"{stem}-helm4", folder),
        SlipwayPlayer("Slipway", sandbox.audited, helm_3 if seed % 2 else helm_4, f"{stem}-slipway", folder),
    ]
    namespaces = [api.create_namespace(player.namespace) for player in players]
    for namespace in namespaces:
        api.create(config_map("outside", namespace))
    verdict = Verdict()
    for step in generate(seed):
        errors, views = _play_step(sandbox, api, players, step)
        if "already exists" in errors.get("Helm 3", "") and "Hooks left behind" in granted:
            if views["Slipway"]["failed"] != step.fails and not step.by_helm:
                verdict.faults = [f"{step}: a hook that was left behind is in our way: {errors['Slipway']}"]
            break  # Helm cannot go on
        if step.by_helm and errors["Slipway"] and errors["Slipway"] == errors.get("Helm 3") and not step.fails:
            break  # Helm 3 fails on our release just as it does on its own
        # Helm 4 cannot apply control characters, for example. The other Helm then judges alone.
        for failed in [it for it in players[:-1] if views[it.name]["failed"] != step.fails]:
            players.remove(failed)
            del views[failed.name]
        verdict.steps.append(step)
        verdict.faults = _faults(verdict.steps, errors, views, granted)
        if verdict.faults:
            break
    for crd in (crd for namespace in namespaces for crd in crds_of(api, namespace)):
        api.delete(CRD_API, CRD, crd["metadata"]["name"])  # each one would slow all later histories down
    return verdict


def _play_step(sandbox, api, players, step):
    with sandbox.writes() as writes, ThreadPoolExecutor() as pool:
        errors = dict(zip([it.name for it in players], pool.map(lambda it: it.play(step), players), strict=True))
        api.request("GET", "/version")  # the server logs a request just after it has answered
    return errors, {it.name: view_of(api, it.namespace, errors[it.name], writes) for it in players}


def _faults(steps, errors, views, granted):
    step, ours = steps[-1], views["Slipway"]
    expected = {name: _adjusted(steps, view, ours, granted) for name, view in views.items() if name != "Slipway"}
    if not expected:
        return [f"the generator expected another outcome of Helm: {errors}"]
    if missing := differences.played_in(step) - set(granted):
        return [f"the manual does not list the difference {name}" for name in missing]
    faults = []
    for aspect in sorted({*ours, *(aspect for view in expected.values() for aspect in view)}):
        if all(view.get(aspect) != ours.get(aspect) for view in expected.values()):
            shown = (
                errors if aspect == "failed" else {n: it.get(aspect) for n, it in {**expected, "Slipway": ours}.items()}
            )
            faults.append("\n".join([aspect, *(f"  {name:8}{value!r:.700}" for name, value in shown.items())]))
    return [*faults, f"Slipway said: {errors['Slipway']}"] if faults and errors["Slipway"] else faults


def _adjusted(steps, view, ours, granted):
    view = copy.deepcopy(view)
    for name, adjust in differences.ADJUSTMENTS.items():
        if name in granted:
            adjust(steps, view, ours)
    return view


def report(seed, verdict):
    steps = "; ".join(map(str, verdict.steps))
    return "\n".join(
        [f"seed {seed}: {steps}", *verdict.faults, f"replay it: python -m tests.differential --seeds {seed}"]
    )
