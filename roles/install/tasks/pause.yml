---
- name: Pause | Run the components' tasks under the lock
  block:
    - name: Pause | Include the tasks of each component
      ansible.builtin.include_tasks: "{{ __install_step.file }}"
      loop: "{{ install_result.pending }}"
      loop_control:
        loop_var: __install_step
        label: "{{ __install_step.component }}: {{ __install_step.hook }}"
      vars:
        slipway_platform: "{{ install_result.name }}"
        slipway_component: "{{ __install_step.component }}"
        slipway_changed: "{{ __install_step.changed }}"
        slipway_partial: "{{ __install_step.partial }}"
        slipway_outputs: "{{ install_result.outputs }}"
  rescue:
    - name: Pause | Record the failure, free the lock and stop
      slipway.k8s.platform:
        state: present
        name: "{{ install_result.name }}"
        connection: "{{ slipway_connection | default('') }}"
        resume:
          token: "{{ install_result.token }}"
          failed: "{{ ansible_failed_task.name | default('') or 'an unnamed task' }}"
      register: install_result
      failed_when: false # main.yml ends with a shorter failure

- name: Pause | Go on
  ansible.builtin.include_tasks: run.yml
  vars:
    __install_resume:
      token: "{{ install_result.token }}"
  when: install_result.pending is defined
