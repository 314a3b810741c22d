---
- name: Plan, and sum up whatever has failed
  block:
    - name: Make the plan
      ansible.builtin.import_role:
        name: slipway.k8s.runner
        tasks_from: run.yml
      vars:
        __runner_role: plan
      check_mode: true
      diff: true
  always:
    - name: Write the summary of all hosts
      slipway.k8s.platform:
        resume: {role: plan, step: report}
      run_once: true # noqa: run-once[task] (with another strategy each host writes it, and the last has all)
      when: plan_summary is truthy
