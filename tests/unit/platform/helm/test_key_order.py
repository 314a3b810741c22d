"""Where a template gets `sortAlpha`."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.key_order import with_sorted_keys


@pytest.mark.parametrize(
    "marked",
    [
        '{{ keys .a @| join "," }}',
        "{{- range $name := keys .a .b@ -}} {{ .a | keys @}}",
        "{{ first (keys (merge .a (dict `)` 1))@) }}",
        '{{ printf "}}" (keys .a@) }} {{ values .a @| join "," }}',
        "{{/* it's {{ keys .a }} */}} {{ keys\n  .a\n@}}",
        "keys {{ .keys }} {{ $keys }} {{ .a.keys | monkeys }} {{ `{{ keys .a }}` }}",
        "{{ keys .a | sortAlpha }} {{ keys .a .b | uniq | sortAlpha }}",
        "{{ range values .a }} {{ values .a | toJson }}",
        "{{ keys .a",
    ],
)
def test_a_call_is_sorted_where_it_ends(marked):
    """An @ marks each such place."""
    assert with_sorted_keys(marked.replace("@", "").encode()).decode() == marked.replace("@", " | sortAlpha ")
