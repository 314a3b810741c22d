"""A secret shows nowhere but in Secrets and where the user put it, and what lies beside it stays readable."""

import base64
import json
import re
import zlib
from contextlib import suppress

from tests.model.turn import RUNS
from tests.model.world import password_in

_MASK = "****"
_ENCODED = re.compile(r"[A-Za-z0-9+/_-]{24,}")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def no_secret_shows(scene, turn):
    if turn.action not in RUNS:
        return
    stored = [(it.key, it.stored) for it in turn.writes if it.stored]
    for key, obj in [*turn.before.items(), *stored]:
        if key.name.endswith("-login") and (password := password_in(obj)):
            scene.secrets.setdefault(password, "a database's Secret")
            if obj["metadata"].get("labels", {}).get("hint") == f"h{password[3:17]}":
                scene.secrets.setdefault(password[3:17], "a chart that cuts a password of its own")
    places = {f"the output of {turn.action}": turn.outcome.text}
    if turn.rehearsal:
        places["the output of a rehearsal"] = turn.rehearsal.outcome.text
    for path in (it for it in scene.output_folder.rglob("*") if it.is_file()):
        places[f"the file {path.name if path.stem == 'plan' else 'that was left'}"] = path.read_text(errors="replace")
    # The witnessed writes have every kind, and what was stored only for a moment.
    others = [obj for key, obj in stored if key.kind != "Secret" and not key.name.endswith("-told")]
    places["an object that is not a Secret"] = json.dumps(others)
    for place, text in places.items():
        readable = unpacked(text)
        for value, way in scene.secrets.items():
            if (start := readable.find(value)) >= 0:
                yield f"a secret from {way} is in {place}", readable[max(start - 300, 0) : start + 60]


def unpacked(text, depth=2):
    """The text, and all that base64 and compression hide in it."""
    found = [text]
    for run in set(_ENCODED.findall(text.replace("\\n", " "))) if depth else ():
        with suppress(ValueError):
            data = base64.urlsafe_b64decode(run.replace("+", "-").replace("/", "_") + "===")
            with suppress(zlib.error):
                data = zlib.decompress(data, _GZIP_OR_ZLIB)
            found.append(unpacked(data.decode(errors="replace"), depth - 1))
    return "\n".join(found)


def kinds_and_tags_stay_readable(scene, turn):
    if turn.action not in RUNS:
        return
    result, saved = turn.outcome.result, scene.output_folder / "plan.json"
    plan = json.loads(saved.read_text()) if saved.exists() else result.get("plan", {})
    for change in plan.get("changes", []):
        for name in (it for it in ("action", "kind", "name") if _MASK in change[it]):
            yield f"a plan hides a change's {name}", change
        for field in (it for it in change.get("fields", []) if str(it["path"]).endswith("image")):
            if _MASK in json.dumps(field):
                yield "a plan hides an image", field
    if _MASK in json.dumps(plan.get("images", [])):
        yield "a plan hides an image", plan["images"]
    for line in (it for it in result.get("changes", []) if _MASK in it.partition("(")[0]):
        yield "a line hides what is done to which object", line
    for diff in result.get("diff", []):
        for name, shown in re.findall(r"^[ -]*(kind|image): (.*)", diff.get("after", ""), re.MULTILINE):
            if _MASK in shown:
                yield f"a diff hides an object's {name}", f"{diff['after_header']}: {shown}"


INVARIANTS = [no_secret_shows, kinds_and_tags_stay_readable]
