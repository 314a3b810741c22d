---
- name: Finish | Register the result
  ansible.builtin.set_fact:
    "{{ __runner_run.run.results | first }}": "{{ __runner_result }}"
    "{{ __runner_run.run.results | last }}": "{{ __runner_result }}" # the role gitops has two
  vars:
    __runner_result: >-
      {{ __runner_run | dict2items | rejectattr('key', 'match', 'run$|failed_when_') | items2dict
         | combine(__runner_run.run.overrides) }}
  no_log: true # -v has shown it already
  when: __runner_run.run.results | length > 0

- name: Finish | Publish the artifacts
  ansible.builtin.set_stats:
    data: "{{ __runner_run.run.artifacts[__runner_turn] }}"
  loop: [clear, set]
  loop_control:
    loop_var: __runner_turn
  when: __runner_run.run.artifacts.set | length > 0

- name: Finish | Stop if the run has failed
  slipway.k8s.platform:
    resume: {step: stop}
  when: __runner_run.run.failed
