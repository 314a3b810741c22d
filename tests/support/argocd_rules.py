"""What holds the test controller back: sync options, approvals and sync windows."""

from fnmatch import fnmatchcase

from tests.support.argocd import APPROVED, SYNC_OPTIONS


def sync_option(obj, defaults, name):
    """The object's own value, or else the one among `defaults`."""
    options = [*obj["metadata"].get("annotations", {}).get(SYNC_OPTIONS, "").split(","), *defaults]
    return next((option.split("=")[1] for option in options if option.startswith(f"{name}=")), None)


def needs_confirmation(obj, app):
    defaults = app["spec"].get("syncPolicy", {}).get("syncOptions", [])
    return any(sync_option(obj, defaults, name) == "confirm" for name in ("Delete", "Prune"))


def is_approved(app, since):
    return app["metadata"].get("annotations", {}).get(APPROVED, "") >= since


def is_closed(project, app, manual):
    """It knows no cron: a window is active if it starts every minute."""
    windows = [
        window
        for window in project["spec"].get("syncWindows", [])
        if any(fnmatchcase(app["metadata"]["name"], pattern) for pattern in window["applications"])
    ]
    active = [window for window in windows if window["schedule"] == "* * * * *"]
    closing = [window for window in active if window["kind"] == "deny"]
    if not active:
        closing = [window for window in windows if window["kind"] == "allow"]
    return any(not (manual and window.get("manualSync")) for window in closing)
