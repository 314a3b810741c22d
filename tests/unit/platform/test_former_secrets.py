"""A diff hides more for as long as a run is not sure to know the secrets of the revision before it."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import Forbidden
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.format import Record
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.history.earlier_runs import EarlierRuns
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.history.packs import DamagedPack, Packs
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.working_record import WorkingRecord
from ansible_collections.slipway.k8s.plugins.module_utils._secrets.redactor import Redactor


@pytest.mark.parametrize(("fault", "is_sure"), [(None, True), (Forbidden("no", {}), False), (DamagedPack("no"), False)])
def test_an_old_pack_that_cannot_be_read_leaves_the_run_unsure(monkeypatch, fault, is_sure):
    listing = {"secret": [{"pack": "old", "keys": [["", "Secret", "n", "db"]]}]}

    def read(packs, name):
        if name == "first":
            return f"manifest {json.dumps({'components': {'db': listing}})}"
        if fault:
            raise fault
        return json.dumps({"texts": ["a-former-password"], "objects": [], "hooks": []})

    monkeypatch.setattr(Packs, "read", read)
    revision = {"number": 1, "result": "succeeded", "action": "install", "manifest": "first", "uses_vault": True}
    record = WorkingRecord(Record("p", history={"format": 2, "revisions": [revision]}), "n")
    run = SimpleNamespace(name="p", redactor=Redactor(), shows_objects=True)
    EarlierRuns(run, record).learn_secrets()
    assert run.redactor.knows_former_secrets == is_sure
    assert ("a-former-password" in run.redactor.secrets) == is_sure
