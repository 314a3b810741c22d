---
- name: Survey the hosts
  when: ansible_play_batch | length > 1
  block:
    - name: Let the hosts share their downloads
      ansible.builtin.set_fact:
        __deps_drawn: "{{ (2**128) | random | hash('sha256') }}"
      run_once: true # noqa: run-once[task] (the lock file needs the strategy linear anyway)
      no_log: true

    - name: Find out what each host depends on
      slipway.k8s.platform:
        resume: {role: deps, step: start}
      vars:
        __deps_key: "{{ __deps_drawn }}"
        __deps_only_surveys: true
      register: __deps_survey
      failed_when: false # the next task fails for all hosts, and writes nothing

- name: Write the lock file
  ansible.builtin.import_role:
    name: slipway.k8s.runner
    tasks_from: run.yml
  run_once: true # noqa: run-once[task] (one file holds the union of all hosts)
  vars:
    __runner_role: deps
    __deps_key: "{{ __deps_drawn if ansible_play_batch | length > 1 else '' }}"
    __deps_surveys: >-
      {{ dict(ansible_play_batch | zip(ansible_play_batch | map('extract', hostvars, '__deps_survey')))
         if ansible_play_batch | length > 1 else {} }}
