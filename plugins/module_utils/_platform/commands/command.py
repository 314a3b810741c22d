# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the pipeline needs of an install, a rollback or a teardown, and the parts that these share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from ..._values import suggestion
from ..helm.source import Charts
from ..model import setting_ids
from ..model.definition import Platform
from ..model.graph import Graph
from ..plan.apply.restarts import Restarts
from ..plan.context import Context
from ..plan.observer import Observer
from ..plan.protocols import Source
from ..plan.render_inputs import Recorded, tools_of
from ..plan.rendered import Manifests, RenderedPlatform
from ..plan.steps.bookkeeping import ChangeSettings
from ..plan.steps.flow import Plan
from ..render.builder import DesiredStateBuilder
from ..render.state import DesiredState
from ..rights import Right
from ..store.format import Record, changed_settings, changed_terms


@dataclass(frozen=True)
class Needs:
    """What a command needs of its caller and its account, which the pipeline checks before the first write."""

    #: It gives the rights, which an administrator's run need not work out.
    rights: Callable[[], Iterable[Right]] = tuple
    #: The task files that it will pause for, each as its key and its component.
    task_files: Sequence[tuple[str, str]] = ()
    #: The server must accept a dry run of the whole.
    dry_run: bool = False


class Rendered(NamedTuple):
    """What a command has rendered."""

    platform: RenderedPlatform
    #: The components that it applies.
    scope: Sequence[str]


class Command(ABC):
    """One of the pipeline's inputs. It can read the cluster and plan steps, and nothing more."""

    #: The platform file, if the run has one.
    platform: Platform | None = None
    #: What waits for what, for the closing lines.
    graph: Graph = MappingProxyType({})
    #: False if `prepare` refuses whatever the cluster has, so that there is no point in waiting for another run.
    checks_the_cluster = True

    def without_record(self, context: Context) -> str | None:
        """The message for a platform that is not installed, or None if the command starts one."""
        return None

    @abstractmethod
    def prepare(self, context: Context) -> Needs:
        """Render and check all that can be checked without writing.

        It is called again if another run changes the record before we have the lock.
        """

    @abstractmethod
    def plan(self, context: Context) -> Plan[str]:
        """The steps. It returns a message if there is nothing to do."""

    def working_state(self) -> Iterable[object]:
        """The objects from `prepare` that planning changes. A forecast's changes to them are undone before the run."""
        return ()

    def images(self) -> Mapping[str, Any]:
        """What a saved plan says of the images."""
        return {}

    def rendered(self) -> Rendered | None:
        """What a plan looks for problems in, once it has been prepared."""
        return None


def render_platform(
    context: Context, wanted: DesiredState, names: Iterable[str], scope: Collection[str], normalize: bool = True
) -> tuple[RenderedPlatform, Observer]:
    """Renders the components in `names`, of which the run applies those in `scope`.

    The objects of a revision are in their final form already, and need no `normalize`.
    """
    run, steps = context.run, [kind.normalize for kind in context.kinds] if normalize else []
    builder = DesiredStateBuilder(tools_of(run), wanted, Recorded(context.stored), steps)
    observer, names = Observer(context, builder), list(names)
    if normalize:
        observer.read_crds_ahead(set(scope).intersection(names))
    builder.build(dict.fromkeys(names, ()))
    sources: dict[str, Source] = {name: Manifests(builder, name) for name in names}
    sources |= Charts(context, builder, scope).render()
    return RenderedPlatform(builder, sources, Restarts(context, builder, scope)), observer


def change_settings(
    context: Context, before: Record, platform: Platform | None, rotating: Collection[str] = ()
) -> ChangeSettings:
    """The step for the settings that differ from those in `before`, which is the record as the run found it."""
    record, result = context.record, context.result
    result.changed |= before.terms != record.terms
    result.notes += changed_terms(before, record)
    # A rotation outdates the plans before it as a new setting does, or an old one could rotate again.
    changed = [*changed_settings(before, record), *map(setting_ids.of_rotation, sorted(rotating))]
    return ChangeSettings(platform, before.settings_id, changed)


def installed_instead(context: Context) -> str:
    """A hint for a platform's name that was not found."""
    return suggestion(context.run.name, context.others.names).replace("known:", "installed:")
