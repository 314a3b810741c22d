---
# Run once from a workstation that has awx.awx, with CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN set.
- name: Create the job templates and the workflow in AWX
  hosts: localhost
  gather_facts: false
  vars_files: [templates.yml]
  vars:
    awx_organization: Default
    awx_project: Platform  # your copy of the folder above this one
    awx_inventory: Platform  # it may be empty
    awx_credential: Cluster  # of the type "OpenShift or Kubernetes API Bearer Token"
  tasks:
    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ awx_organization }}"
        project: "{{ awx_project }}"
        inventory: "{{ awx_inventory }}"
        credentials: ["{{ awx_credential }}"]
        execution_environment: "{{ awx_execution_environment | default(omit) }}"
        playbook: "{{ item.playbook }}"
        job_type: "{{ item.job_type }}"
        extra_vars: "{{ item.extra_vars }}"
        survey_enabled: "{{ item.survey_spec is defined }}"
        survey_spec: "{{ item.survey_spec | default(omit) }}"
      loop: "{{ job_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create the workflow
      awx.awx.workflow_job_template:
        name: "{{ workflow.name }}"
        organization: "{{ awx_organization }}"
        survey_enabled: true
        survey_spec: "{{ workflow.survey_spec }}"
        workflow_nodes: "{{ workflow.workflow_nodes }}"
