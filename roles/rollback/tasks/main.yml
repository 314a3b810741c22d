---
- name: Take a platform back to a revision
  block:
    - name: Start
      ansible.builtin.import_tasks: run.yml
  always:
    - name: Publish a summary for AWX
      ansible.builtin.set_stats:
        data: "{{ {'slipway': {inventory_hostname: __rollback_summary}, __rollback_key: {inventory_hostname: __rollback_summary}} }}"
      vars:
        __rollback_summary: "{{ rollback_result.summary | default({'result': 'failed'}) }}"
        # In a workflow, a later job's artifact replaces an earlier one of the same key.
        __rollback_key: >-
          {{ 'slipway_platform_' ~ __rollback_summary.platform | replace('-', '_')
             if 'platform' in __rollback_summary else 'slipway' }}

- name: End with the cause of a failure
  ansible.builtin.include_tasks: stop.yml
  when: rollback_result.summary.result | default('') == 'failed'
