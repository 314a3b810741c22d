---
- name: Pause | Run the components' tasks under the lock
  block:
    - name: Pause | Include the tasks of each component
      ansible.builtin.include_tasks: "{{ __teardown_step.file }}"
      loop: "{{ teardown_result.pending }}"
      loop_control:
        loop_var: __teardown_step
        label: "{{ __teardown_step.component }}: {{ __teardown_step.hook }}"
      vars:
        slipway_platform: "{{ teardown_result.name }}"
        slipway_component: "{{ __teardown_step.component }}"
        slipway_changed: "{{ __teardown_step.changed }}"
        slipway_partial: "{{ __teardown_step.partial }}"
        slipway_outputs: "{{ teardown_result.outputs }}"
  rescue:
    - name: Pause | Record the failure, free the lock and stop
      slipway.k8s.platform:
        state: absent
        name: "{{ teardown_result.name }}"
        connection: "{{ slipway_connection | default('') }}"
        resume:
          token: "{{ teardown_result.token }}"
          failed: "{{ ansible_failed_task.name | default('') or 'an unnamed task' }}"
      register: teardown_result
      failed_when: false # main.yml ends with a shorter failure

- name: Pause | Go on
  ansible.builtin.include_tasks: run.yml
  vars:
    __teardown_resume:
      token: "{{ teardown_result.token }}"
  when: teardown_result.pending is defined
