"""The differences from Helm that we intend. The table in the charts guide decides which of these are granted.

Each function gets the steps so far, Helm's view and ours. It changes Helm's view into what the table promises.
"""

import re

from tests.differential.charts import SHIPPED, TEMPLATED
from tests.differential.view import CRD
from tests.support.ansible import ROOT

_SHIPPED, _TEMPLATED = (f"object {CRD} {kind.crd_name}" for kind in (SHIPPED, TEMPLATED))


def listed_in_the_manual():
    section = (
        (ROOT / "docs/reference/helm.md").read_text().partition("## Differences from Helm")[2].partition("\n## ")[0]
    )
    return re.findall(r"^\| \*\*(.+?)\*\*", section, re.MULTILINE)


def _crds(steps, helms, ours):
    step = steps[-1]
    if _SHIPPED in helms and step.action == "uninstall" and not step.by_helm and not step.fails:
        del helms[_SHIPPED]
    elif _SHIPPED in helms:
        deployed = [it for it in steps if it.action in ("deploy", "retry") and (it is steps[0] or not it.by_helm)]
        helms[_SHIPPED]["labels"]["edition"] = f"e{deployed[-1].values['edition']}"


def _guards(steps, helms, ours):
    for aspect in (_TEMPLATED, _TEMPLATED.replace("object", "stored")):
        if ours.get(aspect, {}).get("guarded"):
            if aspect in helms:
                helms[aspect]["guarded"], helms[aspect]["annotations"]["helm.sh/resource-policy"] = True, "keep"
            elif any(it.action == "uninstall" and it.by_helm for it in steps):
                helms[aspect] = ours[aspect]


def _pruning(steps, helms, ours):
    if steps[-1].fails and steps[-1].event in ("upgrade", "rollback"):
        helms |= {aspect: ours[aspect] for aspect in ours.keys() - helms.keys() if _is_ordinary(aspect)}


def _failed_revisions(steps, helms, ours):
    if steps[-1].fails:
        for aspect in [aspect for aspect in helms if aspect.startswith("stored")]:
            if aspect not in ours and aspect.replace("stored", "object", 1) not in ours:
                del helms[aspect]


def _hooks_left_behind(steps, helms, ours):
    step = steps[-1]
    if step.action == "uninstall" and not step.by_helm and not step.fails:
        # A hook that only helm has run may stay, as it does with Helm.
        by_helm = {f"e{it.values['edition']}" for it in steps if it.by_helm}
        for aspect in [aspect for aspect in helms if aspect.startswith("object") and not _is_ordinary(aspect)]:
            if not (aspect in ours and helms[aspect]["labels"].get("edition") in by_helm):
                del helms[aspect]


def _is_ordinary(aspect):
    return aspect.startswith("object") and " hook-" not in aspect


#: These change what is expected.
ADJUSTMENTS = {
    "crds/": _crds,
    "Guards": _guards,
    "Pruning": _pruning,
    "Failed revisions": _failed_revisions,
    "Hooks left behind": _hooks_left_behind,
}
#: For these, Helm's players act otherwise: they do nothing, run `helm install --replace`, or split a values file.
_PLAYED = {
    "No change": lambda step: step.action == "repeat",
    "Retry": lambda step: step.action == "retry" and step.event == "install",
    "Values files": lambda step: any("\n---" in text for text in step.values_files),
}
KNOWN = {*ADJUSTMENTS, *_PLAYED}


def played_in(step):
    return {name for name, applies in _PLAYED.items() if applies(step)}
