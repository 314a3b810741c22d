---
- name: Audit the webhooks
  slipway.k8s.webhook_info:
    connection: "{{ slipway_connection | default('') }}"
  register: __status_webhooks
  failed_when: false # a tenant's account may not list them

- name: Read the platforms
  slipway.k8s.platform_info:
  register: __runner_run # noqa: var-naming[no-role-prefix] (the role runner reads it)
  failed_when: false # the role runner ends with a shorter failure
  vars:
    __status_problems: >-
      {{ __status_webhooks.problems if __status_webhooks.problems is defined
         else ['the webhooks were not audited: ' ~ __status_webhooks.msg] }}

- name: Finish, and sum up whatever has failed
  block:
    - name: Finish
      ansible.builtin.import_role:
        name: slipway.k8s.runner
        tasks_from: finish.yml
  always:
    - name: Show the status of all hosts
      slipway.k8s.platform:
        resume: {role: status, step: report}
      run_once: true # noqa: run-once[task] (with another strategy each host writes it, and the last has all)
      when: status_report is truthy or ansible_play_hosts_all | length > 1
