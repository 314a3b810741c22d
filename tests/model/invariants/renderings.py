"""A rendering that a run takes from an earlier one is what helm gives now."""

from contextlib import contextmanager
from importlib import import_module
from unittest.mock import patch

_RENDERER = "ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.renderer"


@contextmanager
def rendered_afresh(compared):
    """Whenever a rendering is used again, helm runs too. `compared` gets the release's name and both results."""
    try:
        module = import_module(_RENDERER)
    except ModuleNotFoundError:  # an older checkout always renders
        yield
        return
    earlier = module.OnlineRenderer._earlier

    def with_a_fresh_one(renderer, request, digest):
        if kept := earlier(renderer, request, digest):
            fresh = module.render_online(renderer._run, renderer._template.tools, request).release
            compared.append((request.release, _content(kept), _content(module.parse_release(fresh, {}))))
        return kept

    with patch.object(module.OnlineRenderer, "_earlier", with_a_fresh_one):
        yield


def _content(rendering):
    """Without the revision's number, times and status, which are set when it is stored."""
    release = {key: value for key, value in rendering.release.items() if key not in ("info", "version", "apply_method")}
    release["chart"] = {key: release["chart"].get(key) for key in ("metadata", "values")}
    return rendering.documents, rendering.hooks, release, rendering.release["info"].get("notes")


def a_kept_rendering_is_the_fresh_one(scene, turn):
    for release, kept, fresh in turn.outcome.renderings:
        if kept != fresh:
            yield "a run has used a rendering that helm no longer gives", f"{release}: {kept} is now {fresh}"


INVARIANTS = [a_kept_rendering_is_the_fresh_one]
