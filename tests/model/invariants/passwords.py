"""A password is part of the data that it opens."""

from tests.model.invariants.deletions import may_discard
from tests.model.objects import DRAWN, GENERATED, LOOKED_UP
from tests.model.world import generated_values, password_in


def databases_can_be_opened(scene, turn):
    for database in scene.world.databases.values() if scene.answers_for(turn) else ():
        if not database.has_credential or database.is_opened_by(turn.after):
            continue
        password = password_in(turn.after.get(database.login))
        if password is None and may_discard(scene, turn, database.login, scene.ledger.entry_of(database.login)):
            continue
        if password and _has_given_up_its_generated_value(turn, database):
            continue
        if password is None:
            yield f"{turn.actor} deleted the last copy of a database's password", database.login
        else:
            which = "an older" if password in database.earlier else "another"
            yield f"{turn.actor} gave a database {which} password {_origin(turn, database)}", database.login


def _has_given_up_its_generated_value(turn, database):
    """Its owner has had the chart draw instead, when no Secret linked the two. The value must still be stored."""
    is_stored = any(database.password in it.values() for it in generated_values(turn.after).values())
    return is_stored and database.login not in turn.before and _origin(turn, database) in (DRAWN, LOOKED_UP)


def _origin(turn, database):
    want = turn.bundle.wants.get(database.login)
    origin = want and want.view["data.password"]
    return origin if origin in (DRAWN, GENERATED, LOOKED_UP) else "(no longer in the file)"


def generated_values_are_those_in_use(scene, turn):
    stored = generated_values(turn.after).get(f"slipway.{turn.bundle.name}.generated", {}) if turn.is_run else {}
    for key, want in turn.promised.items():
        candidates = [value for name, value in stored.items() if name.endswith(key.name.replace("-login", "_pw"))]
        is_written = key in turn.changes and key in turn.after and not turn.names(key)
        is_generated = want.view.get("data.password") == GENERATED
        if is_generated and is_written and candidates and password_in(turn.after[key]) not in candidates:
            yield f"after {turn.actor}, a Secret and the generated value disagree", key


def a_rotation_draws_anew(scene, turn):
    for key, want in turn.promised.items():
        if want.component not in turn.options.get("rotate", ()) or want.terms.get("handover"):
            continue
        old, new = password_in(turn.before.get(key)), password_in(turn.after.get(key))
        if want.view.get("data.password") == DRAWN and old == new:
            yield "`rotate` left a drawn password as it was", key


INVARIANTS = [databases_can_be_opened, generated_values_are_those_in_use, a_rotation_draws_anew]
