---
- name: Plan an install, a teardown or a rollback
  hosts: "{{ slipway_hosts | default('localhost', true) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  check_mode: true
  diff: true
  vars:
    install_platform_file: "{{ platform_file | default('') }}"
    teardown_platform_file: "{{ platform_file | default('') }}"
    teardown_name: "{{ platform_name | default('') }}"
    rollback_name: "{{ platform_name | default('') }}"
    __plan_action: "{{ plan_action | default('install', true) }}"
    __slipway_review:
      file: "{{ plan_file | default('') }}"
      report: "{{ plan_report | default('') }}"
      fail_on: "{{ plan_fail_on | default('') }}"
  tasks:
    - name: Refuse an unknown action
      ansible.builtin.fail:
        msg: plan_action must be install, teardown or rollback, not {{ __plan_action }}
      when: __plan_action not in ['install', 'teardown', 'rollback']

    - name: Plan
      ansible.builtin.include_role:
        name: slipway.k8s.{{ __plan_action }}

    - name: Publish the plan for a later job of an AWX workflow
      ansible.builtin.set_stats:
        data: "{{ dict.fromkeys(__plan_artifacts, {inventory_hostname: __plan_in_short}) }}"
      vars:
        __plan_artifacts: [slipway_plan, "slipway_plan_{{ __plan.platform | replace('-', '_') }}"]
        __plan_in_short: "{{ __plan | dict2items | selectattr('key', 'in', __plan_keys) | items2dict }}"
        __plan: "{{ lookup('ansible.builtin.vars', __plan_action ~ '_result').plan }}"
        __plan_keys: [format, platform, action, cluster, approval, checksum]
