# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An ApplicationSet's spec in the form that its controller leaves alone.

To answer a refresh, the controller writes the whole set back. That adds some empty fields and drops some false ones,
and neither changes what the set means. A platform that sent any other form would see drift after each refresh.
"""

from __future__ import annotations

from typing import Any

from ..._readiness.status import Object, mapping
from .application_spec import canonical
from .set_template import is_reshaped

_TEMPLATE: Object = {"template": {"metadata": {}, "spec": {"destination": {}, "project": ""}}}
#: The empty fields that each type of generator gains.
_ADDED: dict[str, Object] = {
    **dict.fromkeys(("list", "git", "scmProvider", "pullRequest", "matrix", "merge"), _TEMPLATE),
    "clusters": {**_TEMPLATE, "selector": {}},
    "clusterDecisionResource": {**_TEMPLATE, "labelSelector": {}},
    "plugin": {**_TEMPLATE, "input": {}},
}
_COMBINING = ("matrix", "merge")
_DROPPED_IF_FALSE = ("goTemplate", "applyNestedSelectors", "preserveResourcesOnDeletion", "exclude", "allBranches")
#: These hold the user's own data, which the controller keeps as it is.
_FREE_FORM = ("elements", "input", "values", "template")


def as_rewritten(spec: Object) -> Object:
    """Whatever has the wrong shape stays as it is, for the server to refuse."""
    result = _with_generators(_without_false(spec), is_nested=False)
    # A patch, or a generator's own template, may build on a field that means nothing by itself.
    if (app_spec := mapping(spec, "template", "spec")) and not is_reshaped(spec):
        result["template"] = {**spec["template"], "spec": canonical(app_spec, for_writing=True)}
    return result


def _with_generators(holder: Object, is_nested: bool) -> Object:
    if not isinstance(generators := holder.get("generators"), list):
        return holder
    return {
        **holder,
        "generators": [
            _generator(generator, is_nested) if isinstance(generator, dict) else generator for generator in generators
        ],
    }


def _generator(generator: Object, is_nested: bool) -> Object:
    """The controller does not look into a matrix or a merge that is inside another."""
    result = dict(generator)
    for name, settings in generator.items():
        if name in _ADDED and isinstance(settings, dict) and not (is_nested and name in _COMBINING):
            result[name] = {**_ADDED[name], **_with_generators(settings, is_nested=True)}
    return result


def _without_false(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_false(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: entry for key, entry in value.items() if entry is not False or key not in _DROPPED_IF_FALSE}
    return {key: entry if key in _FREE_FORM else _without_false(entry) for key, entry in kept.items()}
