---
# Each role depends on this one, because only a dependency runs before Ansible validates the role's variables.
# If they are wrong, or the run never ends, an earlier run's result or artifact must not pass for this run's.
- name: Check the variables of the role {{ __runner_role }}
  slipway.k8s.platform:
    resume: {role: "{{ __runner_role }}", step: check}
  register: __runner_run
  failed_when: false # finish.yml ends with a shorter failure

- name: Count the run as failed until it has ended
  ansible.builtin.import_tasks: finish.yml
