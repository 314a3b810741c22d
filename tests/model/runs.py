"""The steps that run Slipway.

Each takes `review`: with `compare` a plan is made first, and with `approve` the run is also given that plan. Each takes
`kill`: after that many writes the server hears nothing more of the run, not even the freeing of its lock. An install
takes `rehearse`, with which the change from the last install is rehearsed first.
"""

import copy
import os
from contextlib import contextmanager
from dataclasses import replace

from tests.model import product
from tests.model.bundle import platform_name
from tests.model.definition import MAIN
from tests.model.invariants.renderings import rendered_afresh
from tests.model.rehearsal import rehearsal_of
from tests.model.turn import Turn
from tests.support.ansible import run_playbook

_LEASE = "coordination.k8s.io/v1", "Lease"


def install(scene, of=MAIN, flaw=None, only=None, rotate=None, review=None, kill=None, rehearse=False, **options):
    turn = Turn("install", of, options, scene.bundle(of, flaw), reads_file=True, flaw=flaw)
    if not turn.bundle.components:
        return
    options["description"] = f"step {scene.steps}"
    _select(turn, only)
    if any(want.part == rotate for want in turn.bundle.wants.values()) and turn.applies(rotate):
        options["rotate"] = [turn.bundle.components[rotate]["name"]]
    if rehearse and scene.installed:
        turn.rehearsal = rehearsal_of(scene, turn)
    _run(scene, turn, review, kill)


def plan(scene):
    """A plan for `install_as_planned`, which may come much later."""
    turn = Turn("install", MAIN, {}, scene.bundle(MAIN), reads_file=True)
    if turn.bundle.components:
        scene.last_plan = _plan(scene, turn)


def install_as_planned(scene, old_files=False):
    """With `old_files`, the files are also those of the plan, as when an old job is launched again."""
    if scene.last_plan and not scene.last_plan.outcome.failed:
        bundle = scene.last_plan.bundle if old_files else scene.bundle(MAIN)
        turn = Turn("install", MAIN, {"description": f"step {scene.steps}"}, bundle, reads_file=True)
        turn.plan, turn.is_approved = scene.last_plan, True
        _carry_out(scene, turn, kill=None)


def rollback(scene, of=MAIN, back=None, only=None, review=None, kill=None, **options):
    """`back` counts the good installs that are stored, from the latest. Without it, Slipway picks the revision."""
    standing = scene.ledger.standings[of]
    turn = Turn("rollback", of, {"rollback_to": "previous", **options}, scene.bundle(of), target=standing.target)
    if back is not None:
        stored = [it for it in _revisions(scene, of) if it["stored"] and it["description"] in standing.revisions]
        if not stored:
            return
        chosen = stored[-1 - back % len(stored)]
        turn.options["rollback_to"], turn.target = chosen["number"], standing.revisions[chosen["description"]]
    _select(turn, only)
    _run(scene, turn, review, kill)


def teardown(scene, of=MAIN, with_file=False, confirm=False, only=None, review=None, kill=None, **options):
    turn = Turn("teardown", of, {"state": "absent", **options}, scene.bundle(of))
    turn.reads_file = with_file and bool(turn.bundle.components)
    if confirm:
        turn.options["confirm"] = turn.bundle.name
    _select(turn, only)
    _run(scene, turn, review, kill)


def pull_request(scene):
    """The playbook `plan` under ansible-playbook, with `-e`, a vault password and its two files. Then `render`."""
    turn = Turn("install", MAIN, {}, scene.bundle(MAIN), reads_file=True, is_plan=True)
    folder = scene.write(turn.bundle)
    (folder / "vault-password").write_text(product.VAULT_PASSWORD)
    files = {"plan_file": scene.output_folder / "plan.json", "plan_report": scene.output_folder / "plan.md"}
    variables = {"platform_file": folder / "platform.yml", **files, **turn.bundle.variables}
    arguments = ["-v", "--diff", f"--vault-password-file={folder / 'vault-password'}"]
    arguments += [f"--extra-vars={name}={value}" for name, value in variables.items()]
    environment = {"ANSIBLE_COLLECTIONS_PATH": scene.checkout / "collections", **turn.bundle.environment}
    environment["KUBECONFIG"] = scene.cluster.audited.kubeconfig

    def act():
        run = run_playbook(scene.cluster.sandbox, "plan", args=arguments, env=environment)
        return product.Outcome({"failed": run.rc != 0, "msg": run.output[-3000:] if run.rc else ""}, run.output)

    if turn.bundle.components:
        scene.take(turn, act)
        scene.take(replace(turn), lambda: _render_twice(scene, turn.bundle, folder))


def _render_twice(scene, bundle, folder):
    """The files stay, and are searched for secrets. It fails for a mistake, or if the second run changes a file."""
    os.environ.update(bundle.environment)
    variables = {**bundle.variables, "inventory_hostname": "localhost"}
    variables |= {"render_platform_file": str(folder / "platform.yml"), "render_to": str(scene.output_folder / "out")}
    request = {"resume": {"role": "render", "step": "start"}}
    first, second = (product.run_module("platform", folder, variables, request) for _turn in range(2))
    rules = [problem["rule"] for problem in first.result.get("problems", [{"rule": "invalid-input"}])]
    fault = first.message if "invalid-input" in rules else "render changed its files" * second.result["changed"]
    return product.Outcome({"failed": bool(fault), "msg": fault}, first.text)


def _select(turn, only):
    component = turn.bundle.components.get(only)
    if component and component.get("enabled", True) and component.get("state") != "absent":
        turn.only, turn.options["only"] = {only}, [component["name"]]


def _run(scene, turn, review, kill):
    if review:
        planned = _plan(scene, turn)
        if not planned.outcome.failed:
            turn.plan, turn.is_approved = planned, review == "approve"
    _carry_out(scene, turn, kill)


def _plan(scene, turn):
    planned = replace(turn, is_plan=True)
    return scene.take(planned, lambda: _call(scene, planned, scene.cluster.audited))


def _carry_out(scene, turn, kill):
    def act():
        if kill is None:
            return _call(scene, turn, scene.cluster.audited)
        with _cut_off(scene, turn, kill):
            return _call(scene, turn, scene.cluster.proxied)

    scene.take(turn, act)


def _call(scene, turn, account):
    options = {**copy.deepcopy(turn.options), "kubeconfig": str(account.kubeconfig)}
    folder = scene.folder
    if turn.reads_file:
        folder = scene.write(turn.bundle)
        options["definition_file"] = str(folder / "platform.yml")
        os.environ.update(turn.bundle.environment)
    else:
        options |= _by_name(scene, turn.platform)
    if turn.is_approved:
        options["approved_plan"] = turn.plan.outcome.result["plan"]
    variables = turn.bundle.variables if turn.reads_file else {}
    locking = _lock_and_tamper(scene, turn.bundle, folder) if turn.reads_file else product.Outcome({})
    if locking.failed:
        return locking
    with rendered_afresh(renderings := []):
        outcome = product.run_platform(folder, variables, options, check=turn.is_plan)
    outcome.renderings = renderings
    outcome.printed += locking.text
    return outcome


def _lock_and_tamper(scene, bundle, folder):
    """Every other step locks its charts, and then their repository turns bad. No run may notice."""
    if not (bundle.pages and scene.steps % 2 and (scene.checkout / "roles/deps").exists()):
        return product.Outcome({})
    variables = {
        **bundle.variables,
        "inventory_hostname": "localhost",
        "deps_platform_file": str(folder / "platform.yml"),
    }
    outcome = product.run_module("platform", folder, variables, {"resume": {"role": "deps", "step": "start"}})
    if not outcome.failed:
        outcome.printed += (folder / "platform.lock").read_text()
        scene.cluster.repository.pages |= dict.fromkeys(bundle.pages, "tampered with")
    return outcome


def record_namespace(scene):
    return f"{scene.name}-b" if "record_namespace" in scene.definition.keys else "kube-system"


def _by_name(scene, platform):
    return {"name": platform_name(scene.name, platform), "record_namespace": record_namespace(scene)}


def _revisions(scene, platform):
    options = {**_by_name(scene, platform), "kubeconfig": str(scene.cluster.audited.kubeconfig)}
    found = product.run_module("platform_info", scene.folder, {}, options).result["platforms"]
    return found[0]["revisions"] if found else []


@contextmanager
def _cut_off(scene, turn, writes):
    proxy = scene.cluster.proxy
    proxy.requests.clear()
    rule = proxy.respond(lambda request: sum(it.is_write for it in proxy.requests) > writes, 400, times=None)
    yield
    proxy.clear()
    turn.was_killed = rule.hits > 0
    lease = (*_LEASE, f"slipway.{turn.bundle.name}", record_namespace(scene))
    if scene.cluster.api.get(*lease):  # as if it had expired, which has a test of its own
        scene.cluster.api.patch(*lease, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    good = [it["description"] for it in _revisions(scene, turn.platform) if it["result"] == "succeeded"]
    turn.is_listed_as_good = turn.options.get("description") in good


RUNS = {it.__name__: it for it in (install, plan, install_as_planned, rollback, teardown, pull_request)}
