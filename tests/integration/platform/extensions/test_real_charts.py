"""Seven published charts go from one version to a much later one, under an approved plan."""

from tests.support.ansible import run_playbook
from tests.support.platforms import install, succeeds
from tests.support.real_charts import real_charts


def test_the_charts_are_reviewed_and_upgraded(fresh_sandbox, shared_data, programs, tmp_path):
    succeeds(install(fresh_sandbox, real_charts(shared_data, "old")))
    new, files = (
        real_charts(shared_data, "new"),
        {"plan_file": tmp_path / "plan.json", "plan_report": tmp_path / "plan.md"},
    )
    review = run_playbook(fresh_sandbox, "plan", {"install_platform": new, **files})
    assert review.rc == 0, review.output[-3000:]
    report = files["plan_report"].read_text()
    assert len(report) <= 65_000 and "does not fit" not in report
    assert all(text in report[:3000] for text in ("### Pods will restart", "### Cannot be undone", "harbor-core"))

    upgrade = succeeds(install(fresh_sandbox, new, approved_plan=str(files["plan_file"])))
    assert upgrade["summary"]["counts"]["updated"] > 200
    assert [it for it in upgrade["warnings"] if "were not checked on" not in it] == []
