---
- name: Install a platform in order
  block:
    - name: Start
      ansible.builtin.import_tasks: run.yml
  always:
    - name: Publish a summary for AWX
      ansible.builtin.set_stats:
        data: "{{ {'slipway': {inventory_hostname: __install_summary}, __install_key: {inventory_hostname: __install_summary}} }}"
      vars:
        __install_summary: "{{ install_result.summary | default({'result': 'failed'}) }}"
        # In a workflow, a later job's artifact replaces an earlier one of the same key.
        __install_key: >-
          {{ 'slipway_platform_' ~ __install_summary.platform | replace('-', '_')
             if 'platform' in __install_summary else 'slipway' }}

- name: End with the cause of a failure
  ansible.builtin.include_tasks: stop.yml
  when: install_result.summary.result | default('') == 'failed'
