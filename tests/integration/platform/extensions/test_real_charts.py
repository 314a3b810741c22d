"""Seven published charts go from one version to a much later one."""

from tests.support.platforms import install, succeeds
from tests.support.real_charts import real_charts


def test_the_charts_are_upgraded(fresh_sandbox, shared_data, programs):
    succeeds(install(fresh_sandbox, real_charts(shared_data, "old")))
    upgrade = succeeds(install(fresh_sandbox, real_charts(shared_data, "new")))
    assert upgrade["summary"]["counts"]["updated"] > 200 and upgrade["warnings"] == []
