---
# What install.yml and its neighbours import for several hosts. They set __slipway_role and __slipway_title.
# Their defaults serve only a syntax check of this file alone.
#
# Ansible's own limits do not fit. `max_fail_percentage` counts one batch only, leaves out unreachable hosts, and stops
# hosts that are under way. A batch that fails as a whole ends the playbook, closing table and all. So a failure is
# rescued and noted here, and the last play fails the host. plugin_utils/_action/fleet/steps.py has the steps.
- name: Check every cluster
  hosts: &hosts "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true)) }}"
  gather_facts: false
  vars: &vars
    __slipway_playbook: true
    __slipway_fleet: true
  tasks:
    - name: Check the cluster, and its plan if it has one
      slipway.k8s.platform:
        resume: {step: survey}

- name: "{{ __slipway_title | default('') }}"
  hosts: *hosts
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  strategy: linear
  gather_facts: false
  vars: *vars
  tasks:
    - name: Decide whether the wave may start
      slipway.k8s.platform:
        resume: {step: start_wave}
      register: __slipway_wave
      run_once: true # noqa: run-once[task] (the strategy is linear)

    - name: Start no further wave if too many clusters have failed
      ansible.builtin.meta: end_play
      when: __slipway_wave.stop

    - name: Take the cluster's turn
      when: inventory_hostname not in __slipway_wave.refused
      block:
        - name: Run the role
          ansible.builtin.include_role:
            name: slipway.k8s.{{ __slipway_role }}

        - name: Note the success
          slipway.k8s.platform:
            resume: {step: succeeded}
      rescue:
        - name: Note the failure
          slipway.k8s.platform:
            resume: {step: failed}

    - name: Decide whether the wave must soak
      slipway.k8s.platform:
        resume: {step: end_wave}
      register: __slipway_wave
      run_once: true # noqa: run-once[task] (the strategy is linear)

    - name: Go on at once if it need not
      ansible.builtin.meta: end_batch
      when: not __slipway_wave.soak

    # Ansible works on only `forks` hosts at a time, so the watch runs in the background, for the whole wave at once.
    - name: Start to watch the cluster
      slipway.k8s.platform:
        resume: {step: start_soak}

    - name: Wait for the end of the soak
      slipway.k8s.platform:
        resume: {step: end_soak}

- name: Sum up
  hosts: *hosts
  strategy: linear
  gather_facts: false
  vars: *vars
  tasks:
    - name: End with the table, whatever has failed
      block:
        - name: Fail unless the cluster is done
          slipway.k8s.platform:
            resume: {step: judge}
      always:
        - name: Show how each cluster stands
          slipway.k8s.platform:
            resume: {step: sum_up}
          register: __slipway_end
          run_once: true # noqa: run-once[task] (the strategy is linear)

        - name: Publish the failures that no role has published
          ansible.builtin.set_stats:
            data: "{{ __slipway_end.artifacts }}"
          run_once: true # noqa: run-once[task] (the strategy is linear)
          when: __slipway_end.artifacts | length > 0
