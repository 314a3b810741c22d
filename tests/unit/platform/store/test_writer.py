"""The record's writer, from many threads."""

import sys
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.format import Entry, Record
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.working_record import WorkingRecord


def test_a_save_never_sees_half_of_a_change():
    saved = []
    record = WorkingRecord(Record("p"), "n")

    def work(name):
        for number in range(1, 60):
            with record.transaction:
                record.set_component(name)
                record.set_extension(name, "chart", {"count": number})
                record.put(Entry(Key("", "ConfigMap", name, str(number)), "v1", name))
            saved.append(record.encoded())

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, "abcd"))
    finally:
        sys.setswitchinterval(usual)
    assert all(it["chart"]["count"] == len(it["objects"]) for text in saved for it in text["components"])
    assert len(record.entries) == 4 * 59
