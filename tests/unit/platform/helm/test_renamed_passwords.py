"""Which old password a new place of a chart inherits."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.credentials import DrawnValue
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.renamed_passwords import SecretKey, match


def old_place(text):
    secret, key = text.split("/")
    return SecretKey(Key("", "Secret", "shop", secret), key)


def new_place(text):
    secret, key = text.split("/")
    return DrawnValue(("", "Secret", secret), ("data", key))


@pytest.mark.parametrize(
    ("new", "own", "others", "renamed", "unmatched"),
    [
        ({"b/password": 16}, {"a/password": 8}, {}, {"b/password": "a/password"}, 0),
        ({"a/pass": 16}, {"a/password": 16}, {}, {"a/pass": "a/password"}, 0),
        ({"a/token": 32}, {"a/password": 16}, {}, {}, 1),
        ({"b/password": 16}, {}, {"a/password": 16}, {"b/password": "a/password"}, 0),
        ({"b/pass": 16}, {}, {"a/password": 16}, {}, 1),
        ({"c/password": 16, "d/password": 16}, {"a/password": 16, "b/password": 16}, {}, {}, 2),
        ({"b/root": 16, "b/pass": 16}, {"a/root": 16, "a/user": 16}, {}, {"b/root": "a/root", "b/pass": "a/user"}, 0),
    ],
)
def test_a_password_is_inherited_only_where_that_is_clear(new, own, others, renamed, unmatched):
    """Each place is a Secret and a key, with the length of its value."""
    fresh = {place.ljust(length, "x"): new_place(place) for place, length in new.items()}
    old = {old_place(place): "x" * length for place, length in (own | others).items()}
    matches = match(fresh, old, [old_place(place) for place in own])
    assert matches.renamed == {new_place(heir): old_place(former) for heir, former in renamed.items()}
    assert len(matches.new) == unmatched
