# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A revision is as forgeable as the record beside it, so a rollback checks whose its objects are."""

from __future__ import annotations

from collections.abc import Mapping

from ..._client.objects import key_of
from ..._errors import InputError
from ..model.component import Output
from ..render.state import DesiredState
from ..store.trust import Trust
from .values import objects_of


def require_own_objects(trust: Trust, wanted: DesiredState, outputs: Mapping[str, Output]) -> None:
    """A rollback also reads live values into its objects, so even an object that it would not write must be its own."""
    if not trust.is_confined:
        return
    objects = [obj for component in wanted.platform.enabled for obj in objects_of(wanted.sources[component.name])]
    named = [(obj["apiVersion"], *key_of(obj)[1:]) for obj in objects]
    named += [
        (output.target.api_version, output.target.kind, output.target.namespace or "", str(output.target.name))
        for output in outputs.values()
    ]
    for api_version, kind, namespace, name in named:
        if not trust.reaches_named(api_version, kind, namespace, name):
            subject = "/".join(filter(None, (namespace, name)))
            raise InputError(f"the revision has {kind} {subject}, but {trust.refusal}. Nothing was changed")
