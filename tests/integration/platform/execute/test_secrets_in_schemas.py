"""A secret in a CRD's schema, which the server copies into the CRD's instances."""

import json

from tests.support.objects import live, secret
from tests.support.platforms import component, fails, install, platform, succeeds
from tests.support.widgets import Widgets, set_ready

OLD, NEW = "Xq7-the-former-4Kd9", "Zr2-the-present-8Lm3"


def test_a_default_that_a_secret_has_replaced_is_masked(sandbox, api, namespace, unique):
    widgets = Widgets()
    widget = widgets.instance("w")

    def put(word, *more, wait):
        crd = widgets.typed_crd(size={"type": "integer"}, login={"type": "string", "default": word})
        parts = component("kinds", crd, *more), component("app", widget, wait=wait, timeout=0.5)
        return install(sandbox, platform(unique, namespace, *parts))

    succeeds(put(OLD, wait=False))
    set_ready(api, live(api, widget, namespace), False, message=f"the database has refused {OLD}")
    result = fails(put(NEW, secret("login", password=NEW), wait=True), "the database has refused")
    assert OLD not in json.dumps(result)
