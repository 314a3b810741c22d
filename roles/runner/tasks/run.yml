---
# The action plugin reads the role's variables itself, since those of a nested run are not all its own.
- name: Run | Carry out the role {{ __runner_role }}
  slipway.k8s.platform:
    resume: {role: "{{ __runner_role }}", step: start}
  register: __runner_run
  failed_when: false # finish.yml ends with a shorter failure

- name: Run | Run the task files that are due
  ansible.builtin.include_tasks: pause.yml
  when: __runner_run.pending is defined

- name: Run | Finish
  ansible.builtin.import_tasks: finish.yml
