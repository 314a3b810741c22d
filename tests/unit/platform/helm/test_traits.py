"""A trait that is missed would leave a chart with a stale rendering."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.traits import Traits

TRAITS = ("looks_up", "reads_the_cluster", "reads_the_release", "reads_the_clock", "may_draw")
LOOKUP, CLOCK = {"looks_up", "reads_the_cluster"}, {"reads_the_clock", "may_draw"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ .Values.name }} in {{ .Release.Namespace }}", set()),
        ('{{ lookup "v1" "Secret" "a" "b" }}', LOOKUP),
        ('{{ (lookup\n  "v1" "Secret" "a" "b").data }}', LOOKUP),
        ("{{ lookup $version $kind `` `` }}", LOOKUP),
        (r'{"value": "{{ lookup \"v1\" \"Node\" \"\" \"\" }}"}', LOOKUP),
        ('nslookup "$HOST" # a lookup of the name', set()),
        ('{{ if .Capabilities.APIVersions.Has "a/v1" }}', {"reads_the_cluster"}),
        ("{{ with $.Capabilities }}", {"reads_the_cluster"}),
        ("{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.HelmVersion }}", set()),
        ("{{ if .Release.IsUpgrade }}", {"reads_the_release"}),
        ("{{ $.Release.Revision }}", {"reads_the_release"}),
        ("{{ toYaml .Release }}", {"reads_the_release"}),
        ("{{ toYaml .Release.Name }} revisionHistoryLimit: {{ .Values.RevisionLimit }}", set()),
        ("{{ now | date `2006` }}", CLOCK),
        ("{{/* deprecated for now */}} {{ .Values.now }} {{ fail `it is now required` }}", set()),
        ("{{ randAlphaNum 8 }}", {"may_draw"}),
        ("{{ genCA `a` 1 }}", {"may_draw"}),
        ("{{ genSelfSignedCert `a` nil nil 1 }}", {"may_draw"}),
        ("{{ htpasswd `a` `b` }}", {"may_draw"}),
        ("{{ uuidv4 }}", {"may_draw"}),
        ("{{ .Values.brandName }} {{ .Values.nitrogenCA }} reshuffle", set()),
    ],
)
def test_a_charts_traits(text, expected):
    traits = Traits([b"kind: ConfigMap", text.encode()])
    assert {name for name in TRAITS if getattr(traits, name)} == expected
