"""Makes a history from a seed."""

import random
from dataclasses import dataclass, field, replace

from tests.differential.charts import random_chart
from tests.differential.values import random_values_file


@dataclass(frozen=True)
class Step:
    """`action` is deploy, repeat, retry, rollback or uninstall."""

    action: str
    #: Slipway's player runs helm too, on Slipway's release.
    by_helm: bool = False
    flags: tuple = ()
    #: The edition that is in force after the step: its chart's files, its values files, and the values on top.
    files: dict = field(default_factory=dict)
    values_files: tuple = ()
    values: dict = field(default_factory=dict)
    hooks: tuple = ()
    #: install, upgrade, rollback or delete. It is empty if no hook is to run.
    event: str = ""

    @property
    def fails(self):
        failing = [hook for hook in self.hooks if hook.can_fail and hook.name == self.values["global"]["fail"]]
        return any(event.partition("-")[2] == self.event for hook in failing for event in hook.events)

    def __str__(self):
        words = ["helm" * self.by_helm, self.action, *self.flags, f"of edition {self.values['edition']}"]
        return " ".join(filter(None, [*words, "(it fails)" * self.fails]))


def generate(seed):
    rng = random.Random(seed)
    chart, may_have_two_documents = random_chart(rng), rng.random() < 0.1
    steps, length = [], rng.randint(2, 4)

    def deploy(event, by_helm=False):
        edition = len(steps) + 1
        files, hooks = chart.files(rng, edition)
        can_fail = [hook.name for hook in hooks if hook.can_fail]
        fail = rng.choice(can_fail) if can_fail and not by_helm and rng.random() < 0.3 else ""
        values = {"edition": edition, "global": {"edition": edition, "fail": fail}}
        if chart.dependencies:
            values |= {"extra": {"enabled": rng.random() < 0.6}, "always": {"colour": rng.choice(("blue", None))}}
        values_files = tuple(random_values_file(rng, may_have_two_documents) for _ in range(rng.randint(0, 2)))
        flags = ("--labels=team=shop",) if by_helm and rng.random() < 0.5 else ()
        return Step("deploy", by_helm, flags, files, values_files, values, tuple(hooks), event)

    steps.append(deploy("install", by_helm=rng.random() < 0.15))
    while len(steps) < length or steps[-1].by_helm:
        last = steps[-1]
        if last.fails and last.event in ("rollback", "delete"):
            break
        if last.fails:
            values = {**last.values, "global": {**last.values["global"], "fail": ""}}
            steps.append(replace(last, action="retry", values=values))
        elif last.action == "uninstall":
            if not last.by_helm:
                break
            steps.append(deploy("install"))
        elif last.by_helm:
            steps.append(deploy("upgrade"))
        else:
            steps.append(_after_success(rng, steps, deploy))
    return steps


def _after_success(rng, steps, deploy):
    last, earlier = steps[-1], steps[-2] if len(steps) > 1 else None
    choices = {"deploy": 5, "helm upgrade": 1.5, "helm uninstall": 1.5, "uninstall": 1}
    if last.action in ("deploy", "retry"):
        choices["repeat"] = 1
    if last.action == "deploy" and earlier and earlier.action in ("deploy", "retry") and not earlier.by_helm:
        choices |= {"rollback": 8, "helm rollback": 4}
    [choice] = rng.choices(list(choices), list(choices.values()))
    by_helm = choice.startswith("helm ")
    if choice.endswith("rollback"):
        return replace(earlier, action="rollback", by_helm=by_helm, event="rollback")
    if choice.endswith("uninstall"):
        flags = ("--keep-history",) if by_helm and rng.random() < 0.3 else ()
        return replace(last, action="uninstall", by_helm=by_helm, flags=flags, event="delete")
    if choice == "repeat":
        return replace(last, action="repeat", event="")
    return deploy("upgrade", by_helm)
