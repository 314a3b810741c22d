---
- name: Stop | Mark the result as failed
  ansible.builtin.set_fact:
    install_result: "{{ install_result | combine({'failed': true}) }}"
  no_log: true # -v has shown it already

- name: Stop | Say why
  slipway.k8s.platform:
    resume:
      stop:
        msg: "{{ install_result.msg | default('') }}"
        advice: "{{ install_result.advice | default('') }}"
        summary: "{{ install_result.summary }}"
