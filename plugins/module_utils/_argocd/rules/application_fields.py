# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The fields of an Argo CD Application's spec, and which of them mean something when empty.

The cluster's CRD decides what is allowed. A field that is missing here, from a newer Argo CD, still works.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Field:
    """`fields` describes a mapping, or each item of a list. Without them the content is the user's own."""

    type: type
    fields: Mapping[str, Field] | None = None
    kept_empty: bool = False


TEXT, FLAG, NUMBER, LIST, MAP = Field(str), Field(bool), Field(int), Field(list), Field(dict)


def _kept(field: Field) -> Field:
    return replace(field, kept_empty=True)


def _record(texts: str = "", flags: str = "", lists: str = "", **others: Field) -> Field:
    groups = ((texts, TEXT), (flags, FLAG), (lists, LIST))
    return Field(dict, {**{name: field for names, field in groups for name in names.split()}, **others})


def _list_of(item: Field) -> Field:
    return replace(item, type=list)


# Argo CD always writes the fields that its schema requires, even when they are empty.
_REQUIRED = _kept(TEXT)
_PAIRS = _list_of(_record(name=_REQUIRED, value=_REQUIRED))
_JSONNET_VARIABLES = _list_of(_record(flags="code", name=_REQUIRED, value=_REQUIRED))

TOOLS = {
    "directory": _record(
        texts="exclude include",
        flags="disableExtensionFilter recurse",
        jsonnet=_record(lists="libs", extVars=_JSONNET_VARIABLES, tlas=_JSONNET_VARIABLES),
    ),
    "helm": _record(
        texts="kubeVersion namespace releaseName values version",
        flags="ignoreMissingValueFiles passCredentials skipCrds skipSchemaValidation skipTests",
        lists="apiVersions valueFiles",
        fileParameters=_list_of(_record("name path")),
        parameters=_list_of(_record("name value", flags="forceString")),
        valuesObject=_kept(MAP),
    ),
    "kustomize": _record(
        texts="kubeVersion namePrefix nameSuffix namespace version",
        flags="commonAnnotationsEnvsubst forceCommonAnnotations forceCommonLabels ignoreMissingComponents "
        "labelIncludeTemplates labelWithoutSelector",
        lists="apiVersions components images",
        commonAnnotations=MAP,
        commonLabels=MAP,
        patches=_list_of(
            _record(
                "patch path",
                options=MAP,
                target=_kept(_record("annotationSelector group kind labelSelector name namespace version")),
            )
        ),
        replicas=_list_of(_record(name=_REQUIRED, count=_kept(Field(object)))),
    ),
    "plugin": _kept(
        _record(
            "name",
            env=_PAIRS,
            parameters=_list_of(_record("name", string=_kept(TEXT), array=_kept(LIST), map=_kept(MAP))),
        )
    ),
}
#: These only modify other Kustomize options, and Argo CD removes a `kustomize` that holds nothing else.
KUSTOMIZE_MODIFIERS = {
    "commonAnnotationsEnvsubst",
    "forceCommonAnnotations",
    "forceCommonLabels",
    "labelIncludeTemplates",
    "labelWithoutSelector",
}
_SOURCE_TEXTS = ("chart", "name", "path", "ref", "tagPrefix", "targetRevision")
_SOURCE = Field(dict, {**dict.fromkeys(_SOURCE_TEXTS, TEXT), "repoURL": _REQUIRED, **TOOLS})

SPEC = _record(
    "project",
    destination=_kept(_record("name namespace server")),
    ignoreDifferences=_list_of(
        _record("group name namespace", lists="jqPathExpressions jsonPointers managedFieldsManagers", kind=_REQUIRED)
    ),
    info=_PAIRS,
    revisionHistoryLimit=_kept(NUMBER),
    source=_SOURCE,
    sources=_list_of(_SOURCE),
    sourceHydrator=_record(
        drySource=Field(dict, {**dict.fromkeys(("path", "repoURL", "targetRevision"), _REQUIRED), **TOOLS}),
        hydrateTo=_record(targetBranch=_REQUIRED),
        syncSource=_record("repoURL", path=_REQUIRED, targetBranch=_REQUIRED),
    ),
    syncPolicy=_record(
        lists="syncOptions",
        automated=_kept(_record(flags="allowEmpty prune selfHeal", enabled=_kept(FLAG))),
        managedNamespaceMetadata=_kept(_record(annotations=MAP, labels=MAP)),
        retry=_kept(
            _record(flags="refresh", limit=NUMBER, backoff=_record("duration maxDuration", factor=_kept(NUMBER)))
        ),
    ),
)
