---
- name: Stop | Mark the result as failed
  ansible.builtin.set_fact:
    rollback_result: "{{ rollback_result | combine({'failed': true}) }}"
  no_log: true # -v has shown it already

- name: Stop | Say why
  slipway.k8s.platform:
    resume:
      stop:
        msg: "{{ rollback_result.msg | default('') }}"
        advice: "{{ rollback_result.advice | default('') }}"
        summary: "{{ rollback_result.summary }}"
