"""What holds for every step, whichever planner has made it."""

import re
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import _platform
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import CONFIG_MAPS, NAMESPACES, SECRETS
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import ClusterReader
from ansible_collections.slipway.k8s.plugins.module_utils._errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.execute.writer.writer import Writer
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.change import (
    Action,
    Change,
    Operation,
    deletion,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.result import Result
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps.flow import Deferred, drive
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps.writes import (
    Delete,
    Deletion,
    Implied,
    MergePatch,
    NotApproved,
    Put,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.approval import ApprovedPlan
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.binding import subject_of
from ansible_collections.slipway.k8s.plugins.module_utils._platform.run import take_as_it_is
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.door import Door

from tools.collection import ROOT

SOON = Deadline(0)


def named(kind, name="a", **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "n", "uid": "u", **metadata}}


def only(step):
    yield step


def writer_and_client(approved=False):
    run, client = SimpleNamespace(manager="m", around_step=take_as_it_is), Mock()
    context = SimpleNamespace(run=run, result=Result("holder"), record=None)
    nothing = ApprovedPlan(run, {"writes": ""}, lambda: b"") if approved else None
    return Writer(context, client, Mock(), nothing, 0), client


MAP, CLAIM = named("ConfigMap"), named("PersistentVolumeClaim")
KEPT = named("ConfigMap", annotations={"slipway.dev/keep": "true"})
UPDATE = Change("app", Action.UPDATE, Key("", "ConfigMap", "n", "a"))


@pytest.mark.parametrize(
    "step",
    [
        Delete("app", [Deletion(MAP, deletion("app", MAP))], SOON),
        MergePatch(UPDATE, MAP, {}, SOON),
        Put(UPDATE, CONFIG_MAPS, MAP, "update", SOON),
        Deferred(only(Put(Implied.BY_THE_ENCLOSING_CHANGE, CONFIG_MAPS, MAP, "update", SOON)), UPDATE),
    ],
    ids=lambda step: type(step).__name__,
)
def test_the_writer_sends_nothing_that_the_approval_lacks(step):
    writer, client = writer_and_client(approved=True)
    with pytest.raises(NotApproved, match="the plan does not list it"):
        writer.carry_out(only(step))
    assert client.mock_calls == []


@pytest.mark.parametrize(
    ("obj", "cause"),
    [(CLAIM, "it holds data"), (KEPT, "it is to be kept"), (named("Namespace"), "no guard has looked")],
)
def test_the_writer_refuses_a_deletion_that_has_gone_past_the_guards(obj, cause):
    writer, client = writer_and_client()
    step = Delete("app", [Deletion(MAP, Implied.BY_ITS_OWNER), Deletion(obj, Implied.BY_ITS_OWNER)], SOON)
    with pytest.raises(SlipwayError, match=cause):
        writer.carry_out(only(step))
    assert client.mock_calls == []


def test_a_write_cannot_claim_an_enclosing_change_that_is_not_there():
    writer, client = writer_and_client()
    with pytest.raises(RuntimeError, match="not inside a step that lists its change"):
        writer.carry_out(only(Deferred(only(Put(Implied.BY_THE_ENCLOSING_CHANGE, CONFIG_MAPS, MAP, "update", SOON)))))
    assert client.mock_calls == []


@pytest.mark.parametrize(
    ("resource", "name", "is_admitted"),
    [
        (CONFIG_MAPS, "slipway.shop", True),
        (SECRETS, "slipway.shop.r1-ab", True),
        (SECRETS, "slipway.shopping.key", False),
        (SECRETS, "database", False),
        (NAMESPACES, "slipway.shop", False),
    ],
)
def test_the_door_admits_only_the_platforms_own_state(resource, name, is_admitted):
    client = Mock()
    try:
        Door(client, "shop").delete(resource, named(resource.kind, name), SOON)
    except SlipwayError as error:
        assert "was not touched" in str(error)
    assert client.delete.called == is_admitted


def test_the_planners_client_has_no_verb_that_writes():
    assert not {"create", "update", "apply", "patch", "delete"} & set(dir(ClusterReader))


def test_a_planner_gets_the_outcome_or_the_error_of_each_step():
    def plan():
        first = yield "ask"
        try:
            yield "fail"
        except LookupError as error:
            return first, str(error)

    def carry_out(step):
        if step == "fail":
            raise LookupError("refused")
        return "answer"

    assert drive(plan(), carry_out) == ("answer", "refused")


def test_an_approval_binds_the_id_of_an_operation_and_not_its_words():
    def subject(*operation):
        return subject_of(Change("app", Action.RUN, None, operation=Operation(*operation)))

    assert subject("hook/pre-install", "run it") == subject("hook/pre-install", "start it")
    assert subject("hook/pre-install", "run it") != subject("hook/post-install", "run it")


def test_few_files_know_whether_this_is_check_mode():
    folder = ROOT / "plugins/module_utils" / _platform.__name__.rpartition(".")[2]
    asks = re.compile(r"check_mode|is_plan\b|def preview|\.stores\b(?<=sender\.stores)")
    knowing = {str(path.relative_to(folder)) for path in folder.rglob("*.py") if asks.search(path.read_text())}
    assert knowing == {"commands/task.py", "commands/pipeline.py", "review/report.py", "execute/updates/update.py"}
