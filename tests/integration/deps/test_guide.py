"""The guide to dependencies, on the published charts that it names."""

from tests.support.dependencies import publish
from tests.support.manual import blocks, missing
from tests.support.reader import Reader


def test_the_guide_to_dependencies(sandbox, shared_data, project, repository):
    def offer(age):
        for name in ("cert-manager", "ingress-nginx"):
            [path] = (shared_data / "charts" / age).glob(f"{name}-*.tgz")
            publish(repository, name, path.stem.removeprefix(f"{name}-"), path.read_bytes())

    reader = Reader("dependencies", sandbox, project, repository=repository)
    offer("old")
    reader.run_next()
    [shown] = blocks("docs/reference/lock-file.md", "text")
    entries = shown[shown.index("dependencies:") :].splitlines()
    assert missing(entries, (project / "platform.lock").read_text().splitlines()) is None
    offer("new")
    reader.finish()
