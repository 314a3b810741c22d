---
- name: Take a platform off in reverse
  block:
    - name: Start
      ansible.builtin.import_tasks: run.yml
  always:
    - name: Publish a summary for AWX
      ansible.builtin.set_stats:
        data: "{{ {'slipway': {inventory_hostname: __teardown_summary}, __teardown_key: {inventory_hostname: __teardown_summary}} }}"
      vars:
        __teardown_summary: "{{ teardown_result.summary | default({'result': 'failed'}) }}"
        # In a workflow, a later job's artifact replaces an earlier one of the same key.
        __teardown_key: >-
          {{ 'slipway_platform_' ~ __teardown_summary.platform | replace('-', '_')
             if 'platform' in __teardown_summary else 'slipway' }}

- name: End with the cause of a failure
  ansible.builtin.include_tasks: stop.yml
  when: teardown_result.summary.result | default('') == 'failed'
