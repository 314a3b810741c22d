---
- name: Absent | Look for Trials
  slipway.k8s.trial_info:
    connection: "{{ slipway_connection | default('') }}"
  register: __operator_trials
  when: __operator_crd | length > 0

- name: Absent | Remove the operator, and the Trial CRD if it may go
  vars:
    __operator_trial_count: "{{ __operator_trials.trials | default([]) | length }}"
    __operator_crd_stays: >-
      {{ not __operator_owns_crd or (__operator_trial_count | int > 0 and not operator_discard_trials | bool) }}
  block:
    - name: Absent | Take the platform off
      ansible.builtin.include_role:
        name: slipway.k8s.teardown
      vars:
        teardown_name: slipway-operator
        teardown_only: "{{ ['operator'] if __operator_crd_stays and __operator_crd else [] }}"
        teardown_discard: "{{ [] if __operator_crd_stays or not operator_discard_trials | bool else ['Trial.kubeflow.org'] }}"
        teardown_timeout: "{{ operator_timeout }}"
        # The play may have set these for a platform of its own.
        teardown_platform: ""
        teardown_platform_file: ""
        teardown_extra_components: []
        teardown_adopted: false
        teardown_approved_plan: ""

    - name: Absent | Say why the Trial CRD stays
      ansible.builtin.debug:
        msg: >-
          The Trial CRD stays, with {{ __operator_trial_count }} Trial(s),
          {{ 'because operator_discard_trials is not set.' if __operator_owns_crd
             else "because Katib's controller uses it." if __operator_katib
             else 'because this role did not install it.' }}
      when: __operator_crd | length > 0 and __operator_crd_stays
