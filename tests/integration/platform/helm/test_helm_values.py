"""Values reach a chart whole."""

import json

from tests.support.charts import write_chart
from tests.support.objects import config_map, live
from tests.support.platforms import component, install, platform, succeeds


def test_values_of_any_length_reach_the_chart(each_helm, sandbox, api, namespace, unique, tmp_path):
    """Helm 4 reads its values through a buffer of 4,096 bytes."""
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("{{ .Release.Name }}", data={"a": "{{ .Values.colour }}"})]})

    def app(size):
        values = {"colour": "green", "note": ""}
        values["note"] = "x" * (size - len(json.dumps(values)))
        return component(f"bytes-{size}", helm={"chart": "chart", "values": values})

    sizes = (4095, 4096, 8192)
    succeeds(install(sandbox, platform(unique, namespace, *map(app, sizes)), tmp_path))
    assert [live(api, config_map(f"bytes-{size}"), namespace)["data"] for size in sizes] == [{"a": "green"}] * 3
