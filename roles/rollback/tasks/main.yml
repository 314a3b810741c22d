---
- name: Take a platform back to a revision
  block:
    - name: Start
      ansible.builtin.import_tasks: run.yml
  always:
    - name: Publish a summary for AWX
      ansible.builtin.set_stats:
        data:
          slipway: "{{ {inventory_hostname: rollback_result.summary | default({'result': 'failed'})} }}"

- name: End with the cause of a failure
  ansible.builtin.include_tasks: stop.yml
  when: rollback_result.summary.result | default('') == 'failed'
