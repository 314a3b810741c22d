"""The file of a capture: what is read back, and what is refused."""

import json
import random

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import Resource
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.capture import (
    Capture,
    Captured,
    Unlisted,
    capture_text,
    looks_like_a_capture,
    read_capture,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.fields import leaves, with_value

from tests.support.objects import manifest
from tests.support.widgets import Widgets

CAPTURE = Capture(
    version="v1.34.3",
    apis={
        "example.test/v1": [Resource("example.test/v1", "Widget", "widgets", True)],
        "v1": [Resource("v1", "Secret", "secrets", True)],
    },
    objects=[Captured(manifest("v1", "Secret", "db", "shop")), Captured(Widgets("example.test").crd(), "edge")],
    kinds=frozenset([("", "Secret"), ("apiextensions.k8s.io", "CustomResourceDefinition")]),
    unlisted=[Unlisted("", "Secret", "vault", "the account may not list them")],
)
TEXT = capture_text(CAPTURE)


def edited(**keys):
    return json.dumps({key: value for key, value in {**json.loads(TEXT), **keys}.items() if value is not None})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_is_read_back_however_it_was_saved(encoding):
    assert read_capture(TEXT.replace("\n", "\r\n").encode(encoding), "c.json") == CAPTURE


@pytest.mark.parametrize(
    ("kind", "namespace", "name", "exists"),
    [
        ("Secret", "shop", "db", True),
        ("Secret", "shop", "other", False),
        ("Secret", "vault", "db", None),
        ("Endpoints", "shop", "db", None),
    ],
)
def test_it_tells_absent_from_unknown(kind, namespace, name, exists):
    assert CAPTURE.exists(Key("", kind, namespace, name)) is exists


def test_a_platforms_apis_go_with_its_crds():
    assert (list(CAPTURE.without("edge").apis), CAPTURE.without("other")) == (["v1"], CAPTURE)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT[: len(TEXT) // 2], r"is damaged: c.json:\d+"),
        (TEXT.replace(' "version"', '<<<<<<< HEAD\n "version"'), "is damaged: c.json:4"),
        ('{"kind": ' + "[" * 5000, "is damaged"),
        ("", "is not a capture"),
        ("[]", "is not a capture"),
        ('{"format": 2, "approval": {}}', "is not a capture"),
        (edited(format=2, apis="of another shape"), "has format 2, .* reads up to format 1: upgrade"),
        (edited(format="1"), "`format`"),
        (edited(version="--help"), "`version`"),
        (edited(apis={}), "`apis`"),
        (edited(apis={"v1": [{"kind": "Pod"}]}), r"`plural` of v1\[0\] is missing"),
        (edited(objects=None), "`objects` is missing"),
        (edited(objects=[{"apiVersion": "v1", "kind": "Secret"}]), r"objects\[0\]: the object has no metadata.name"),
    ],
    ids=range(13),
)
def test_a_damaged_or_newer_one_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        read_capture(text, "c.json")


def test_no_edit_makes_the_reader_crash():
    rng, content, refused = random.Random(1), json.loads(TEXT), 0
    places = [keys[:length] for keys, _value in leaves(content) for length in range(1, len(keys) + 1)]
    for _turn in range(500):
        text = json.dumps(with_value(content, rng.choice(places), rng.choice([None, 1, "x", [], [1], {}, {"a": 1}])))
        try:
            capture_text(read_capture(text, "c.json").without("edge"))
        except InputError:
            refused += 1
    assert refused > 100


def test_a_capture_whose_keys_were_sorted_may_be_replaced_but_no_file_that_only_speaks_of_one():
    assert looks_like_a_capture(json.dumps({"apis": "x" * 9000, "kind": "slipway.dev/capture"}).encode())
    assert not looks_like_a_capture(b"Our notes on slipway.dev/capture")
