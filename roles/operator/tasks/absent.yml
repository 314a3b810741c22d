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
      ansible.builtin.import_role:
        name: slipway.k8s.runner
        tasks_from: run.yml
      vars:
        __runner_role: operator
        __operator_options:
          name: slipway-operator
          only: "{{ ['operator'] if __operator_crd_stays and __operator_crd else [] }}"
          discard: "{{ [] if __operator_crd_stays or not operator_discard_trials | bool else ['Trial.kubeflow.org'] }}"
          timeout: "{{ operator_timeout }}"

    - name: Absent | Say why the Trial CRD stays
      ansible.builtin.debug:
        msg: >-
          The Trial CRD stays, with {{ __operator_trial_count }} Trial(s),
          {{ 'because operator_discard_trials is not set.' if __operator_owns_crd
             else "because Katib's controller uses it." if __operator_katib
             else 'because this role did not install it.' }}
      when: __operator_crd | length > 0 and __operator_crd_stays
