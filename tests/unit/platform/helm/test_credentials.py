"""Finding what a chart has drawn, and putting the present value in its place."""

import random
import string

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm import credentials
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import texts

from tests.support.objects import config_map, secret


def carried(first, second, live):
    drawn = credentials.drawn_in([first], [second])
    [result], _replaced = credentials.with_present_values([first], drawn, lambda it, body: it.value_in(live, body))
    return result


@pytest.mark.parametrize("alphabet", [string.ascii_letters + string.digits, string.digits, string.printable[:94]])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{}", "{}"),
        ("{}\n", "{}\n"),
        ("db://app:{}@old-host/x", "db://app:{}@new-host/y"),
        ("level: 1\npassword: {}\n", "more: 0\nlevel: 2\npassword: {}\n"),
        ('[db]\n  password = "{}"\n', '[db]\n    password = "{}"\n'),
    ],
)
def test_the_present_value_takes_the_place_of_the_drawn_one(old, new, alphabet):
    chance = random.Random(11)
    # The text around a value may change only if the value cannot be taken for part of it.
    alphabet = alphabet if old == new else alphabet.translate(str.maketrans("", "", string.punctuation))
    for _turn in range(200):
        present, one, two = ("".join(chance.choices(alphabet, k=16)) for _value in range(3))
        renderings = (secret("s", key=new.replace("{}", value)) for value in (one, two))
        result = carried(*renderings, secret("s", key=old.replace("{}", present)))
        assert result["stringData"] == {"key": new.replace("{}", present)}


@pytest.mark.parametrize(
    ("one", "two", "is_credential"),
    [
        ("Xk29fjw0qpl3", "Wm48dhs7ay1c", True),
        ("abc", "xyz", False),
        ("a" * 64, "b" * 64, False),
    ],
)
def test_outside_a_secret_checksums_and_short_values_are_no_credentials(one, two, is_credential):
    first, second = (config_map("c", data={"k": it}) for it in (one, two))
    assert bool(credentials.drawn_in([first], [second])) == is_credential


@pytest.mark.parametrize(
    ("one", "two"),
    [
        ("1767139209", "1767139210"),
        ("20261231065959", "20261231070000"),
        ("at: 2026-12-31T06:59:59Z", "at: 2026-12-31T07:00:00Z"),
        ("2026-12-31 06:59:59.12345 +0000 UTC m=+0.0412", "2026-12-31 07:00:00.9 +0000 UTC m=+0.05"),
    ],
)
def test_the_time_is_no_credential(one, two):
    assert credentials.drawn_in([secret("s", k=one)], [secret("s", k=two)], reads_the_clock=True) == []


def test_an_annotation_is_no_credential():
    first, second = (config_map("c", annotations={"roll": it}) for it in ("Xk29fjw0qpl3", "Wm48dhs7ay1c"))
    assert credentials.drawn_in([first], [second]) == []


@pytest.mark.parametrize(
    ("text", "old", "new", "result"),
    [
        ("http://10.0.0.1:80", "10.0.0.1", "10.0.0.7", "http://10.0.0.7:80"),
        ("10.0.0.12", "10.0.0.1", "10.0.0.7", "10.0.0.12"),
        ("u:a%40b%2Fc-long@h", "a@b/c-long", "x@y/z-long", "u:x%40y%2Fz-long@h"),
        ("b2xkLXZhbHVl", "old-value", "new-value", "bmV3LXZhbHVl"),
        (30080, 30080, 30081, 30081),
        (True, 1, 2, True),
    ],
)
def test_a_value_is_replaced_in_its_usual_spellings(text, old, new, result):
    assert texts.replacer({old: new})(text) == result


@pytest.mark.parametrize(
    "form",
    [
        '{"a_password":"ONE","host":"HOST","z_token":"TWO"}',
        '[{"password":"ONE","host":"HOST"},{"password":"TWO"}]',
        "ONE host=HOST token=TWO",
    ],
)
def test_the_words_between_two_passwords_follow_the_chart(form):
    def text(one, two, host):
        return secret("s", key=form.replace("ONE", one).replace("TWO", two).replace("HOST", host))

    first, second = (
        text("Xk29fjw0qpl3", "Wm48dhs7ay1c", "new.example"),
        text("Zq7Kp93mW7vL", "Hh55ttR2ppQa", "new.example"),
    )
    result = carried(first, second, text("present1111A", "present2222B", "old.example"))
    assert result == text("present1111A", "present2222B", "new.example")


def test_a_line_that_only_a_lookup_adds_leaves_the_other_lines_free():
    stored, offline = secret("s", ini="workers = 1\npassword = former\n"), secret("s", ini="workers = 1\n")
    live = secret("s", ini="workers = 2\npassword = present\n")
    found = credentials.looked_up_in([stored], [offline])
    [result], _replaced = credentials.with_present_values([stored], found, lambda it, body: it.value_in(live, body))
    assert result == secret("s", ini="workers = 1\npassword = present\n")
