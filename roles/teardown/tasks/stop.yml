---
- name: Stop | Mark the result as failed
  ansible.builtin.set_fact:
    teardown_result: "{{ teardown_result | combine({'failed': true}) }}"
  no_log: true # -v has shown it already

- name: Stop | Say why
  slipway.k8s.platform:
    resume:
      stop:
        msg: "{{ teardown_result.msg | default('') }}"
        advice: "{{ teardown_result.advice | default('') }}"
        summary: "{{ teardown_result.summary }}"
