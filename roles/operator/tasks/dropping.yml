---
# A variable that is left out returns to its default, which must not end running work.
- name: Dropping | Look for Trials
  slipway.k8s.trial_info:
    connection: "{{ slipway_connection | default('') }}"
  register: __operator_trials
  when: __operator_dropped_kinds | length > 0

- name: Dropping | Look for MAC addresses in use
  slipway.k8s.wait_ready:
    connection: "{{ slipway_connection | default('') }}"
    api_version: coordination.k8s.io/v1
    kind: Lease
    namespace: "{{ __operator_live.metadata.namespace }}"
    label_selectors: [slipway.dev/mac-claim]
    allow_empty: true
    timeout: "{{ operator_timeout }}"
  check_mode: false # it only reads, and "could not tell" must not pass for "none is in use"
  register: __operator_claims
  when: __operator_dropped_pool | length > 0

- name: Dropping | Refuse to turn off what is in use
  ansible.builtin.fail:
    msg: >-
      {% if __operator_running %}
      operator_trial_kinds lacks {{ __operator_dropped_kinds | select('in', __operator_busy_kinds) | join(', ') }}, which
      {{ __operator_running | length }} unfinished Trial(s) use, such as
      {{ __operator_running[0].namespace }}/{{ __operator_running[0].name }}. To keep them, set
      operator_trial_kinds={{ (__operator_kinds + __operator_dropped_kinds) | join(',') }}. To drop a kind, first let its
      Trials end, or delete them.
      {% endif %}{% if __operator_held %}
      operator_mac_pool is not set, but the pool has {{ __operator_held | length }} address(es) in use, such as that of
      {{ __operator_held[0].spec.holderIdentity }}. To keep it, set operator_mac_pool={{ __operator_dropped_pool[0] }}.
      To turn it off, set operator_mac_pool="".
      {% endif %}
  when: (__operator_running + __operator_held) | length > 0
  vars:
    __operator_held: "{{ __operator_claims.resources | default([]) }}"
    __operator_busy_kinds: "{{ __operator_running | map(attribute='job_kind') | list }}"
    __operator_running: >-
      {{ __operator_trials.trials | default([]) | selectattr('job_kind', 'in', __operator_dropped_kinds)
         | selectattr('state', 'in', ['Pending', 'Created', 'Running']) | list }}

- name: Dropping | Say what is turned off
  ansible.builtin.debug:
    msg: >-
      Not given, not in use, and so turned off:
      {{ (__operator_dropped_kinds + __operator_dropped_pool | map('regex_replace', '^', 'the MAC pool ') | list) | join(', ') }}
