"""What may be kept of a rendering, and how it is kept."""

import os
from pathlib import Path

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm import render_cache
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.lookups import may_have_looked_up
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.render_cache import RenderCache, RenderStore
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.use_of_helm import UseOfHelm

from tools.collection import ROOT


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "slipway/renderings"


def save(key=b"key", component="app", **values):
    cache = RenderCache(RenderStore(key), component)
    for digest, value in values.items():
        cache[digest] = value
    cache.save()


def test_the_version_is_the_collections():
    assert yaml.safe_load(Path(ROOT, "galaxy.yml").read_text())["version"] == render_cache.VERSION


def test_only_the_same_key_component_and_version_open_a_file(folder, monkeypatch):
    save(digest={"password": "open\nsesame"})
    [path] = folder.iterdir()
    assert not any(text in path.read_bytes() for text in (b"sesame", b"digest"))
    assert path.stat().st_mode & 0o077 == 0
    assert RenderCache(RenderStore(b"key"), "app").get("digest") == {"password": "open\nsesame"}
    assert RenderCache(RenderStore(b"other"), "app").get("digest") is None
    assert RenderCache(RenderStore(b"key"), "other").get("digest") is None
    monkeypatch.setattr(render_cache, "VERSION", "99.0.0")
    assert RenderCache(RenderStore(b"key"), "app").get("digest") is None


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-1], lambda data: data[:20] + data[19:]])
def test_a_damaged_file_is_empty(folder, spoil):
    save(digest=1)
    [path] = folder.iterdir()
    path.write_bytes(spoil(path.read_bytes()))
    assert RenderCache(RenderStore(b"key"), "app").get("digest") is None


def test_nothing_is_stored_without_a_key_or_a_cipher(folder, monkeypatch):
    save(b"", digest=1)
    monkeypatch.setattr(render_cache, "HAS_CRYPTOGRAPHY", False)
    save(digest=1)
    assert not folder.exists()


def test_unused_values_and_old_files_go(folder):
    save(component="gone", digest=1)
    os.utime(next(folder.iterdir()), (0, 0))
    save(used=1, unused=2)
    cache = RenderCache(RenderStore(b"key"), "app")
    cache["new"] = cache.get("used") + 2
    cache.save()
    assert [RenderCache(RenderStore(b"key"), "app").get(digest) for digest in ("used", "unused", "new")] == [1, None, 3]
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize(
    ("text", "values", "may_vary"),
    [
        ("now is the time to lookup {{ .Values.now }} {{ $date }}", {}, False),
        ("{{/* now, don't */}} lookup {{- /* }} {{ now */ -}}", {}, False),
        ("{{ tpl .Values.a . }}", {"a": "{{ .Release.Name }}"}, False),
        ("{{ .Values.a | b64dec }}", {}, False),
        ('{{ printf "}} %s" now }}', {}, True),
        ("{{ list `}}`\n  now 1 }}", {}, True),
        ('{{ date "2006" "" }}', {}, True),
        ("{{ ago .Values.since }}", {}, True),
        ("{{ range values .Values.hosts }}", {}, True),
        ("{{ .Values.hosts | values | toJson }}", {}, True),
        ("{{ $values := .Values.values }}", {"values": "see values.yaml"}, False),
        ('{{ tpl "{{\\nnow}}" . }}', {}, True),
        ("{{ tpl .Values.a . }}", {"a": "{{\nlookup\n`v1` `Secret` `` `` }}"}, True),
        ('{{ tpl (printf "{{ %s }}" .Values.a) . }}', {"a": "uuidv4"}, True),
        ("{{ tpl (b64dec .Values.a) . }}", {}, True),
    ],
)
def test_what_may_vary(text, values, may_vary):
    assert UseOfHelm([text.encode()], values).may_vary == may_vary


@pytest.mark.parametrize(
    ("action", "reads_the_event", "groups"),
    [
        (".Release.Name .Release.Namespace .Capabilities.KubeVersion.Minor", False, []),
        ('.Release.IsUpgrade | and (.Capabilities.APIVersions.Has "a.test/v1/Kind")', True, ["a.test"]),
        ('index .Release (print "Rev" "ision")', True, []),
        (".Capabilities.APIVersions.Has $version", False, ["a.test", "b.test"]),
        ("toJson .Capabilities", False, ["a.test", "b.test"]),
    ],
)
def test_what_a_chart_asks_about(action, reads_the_event, groups):
    use = UseOfHelm([b"{{ %s }}" % action.encode()], {})
    assert (use.reads_the_event, list(filter(use.may_ask_about, ["a.test", "b.test"]))) == (reads_the_event, groups)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/version", "/api", "/apis"], False),
        (["/k8s/clusters/c-1/version", "/k8s/clusters/c-1/apis"], False),
        ([], True),
        (["/version", "/apis/absent.test/v1"], True),
        (["/version", "/api/v1/namespaces/api"], True),
    ],
)
@pytest.mark.parametrize("form", ["GET {} 200 OK", '"Response" verb="GET" url="{}" status="404 Not Found"'])
def test_any_other_request_of_helms_may_be_a_lookup(paths, expected, form):
    log = "\n".join(form.format(f"https://127.0.0.1:6443{path}?timeout=32s") for path in paths)
    assert may_have_looked_up(log) == expected
