---
# A task file may start another run, which registers __runner_run too. So each depth has variables of its own.
- name: Pause | Keep the run's state
  ansible.builtin.set_fact:
    "__runner_paused_{{ __runner_run.run.depth }}": "{{ __runner_run }}"
  no_log: true

- name: Pause | Run the components' tasks under the lock
  block:
    - name: Pause | Include the tasks of each component
      ansible.builtin.include_tasks:
        file: "{{ __runner_step.file }}"
        apply:
          collections: [ansible.legacy] # or a role of the user's that is called `install` would be taken for ours
      loop: "{{ __runner_run.pending }}"
      loop_control:
        loop_var: __runner_step_{{ __runner_run.run.depth }}
        label: "{{ __runner_step.component }}: {{ __runner_step.hook }}"
      vars:
        __runner_depth: "{{ query('ansible.builtin.varnames', '^__runner_step_[0-9]+$') | length }}"
        __runner_step: "{{ lookup('ansible.builtin.vars', '__runner_step_' ~ __runner_depth) }}"
        __runner_paused: "{{ lookup('ansible.builtin.vars', '__runner_paused_' ~ __runner_depth) }}"
        slipway_platform: "{{ __runner_paused.name }}"
        slipway_component: "{{ __runner_step.component }}"
        slipway_changed: "{{ __runner_step.changed }}"
        slipway_partial: "{{ __runner_step.partial }}"
        slipway_outputs: "{{ __runner_paused.outputs }}"

    - name: Pause | Go on
      slipway.k8s.platform:
        resume: {role: "{{ __runner_role }}", step: resume}
      register: __runner_run
      failed_when: false # finish.yml ends with a shorter failure
  rescue:
    - name: Pause | Record the failure and free the lock
      slipway.k8s.platform:
        resume:
          role: "{{ __runner_role }}"
          step: resume
          failed: "{{ ansible_failed_task.name | default('') or 'an unnamed task' }}"
      register: __runner_run
      failed_when: false # finish.yml ends with a shorter failure

- name: Pause | Run the task files that are due next
  ansible.builtin.include_tasks: pause.yml
  when: __runner_run.pending is defined
