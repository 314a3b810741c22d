---
# The keys are the options of the awx.awx modules that configure.yml passes them to.
job_templates:
  - name: Plan the platform
    playbook: plan.yml
    job_type: run
    extra_vars: {platform_file: platforms/team.yml}
  - name: Install the platform
    playbook: install-approved.yml
    job_type: run
    extra_vars: {platform_file: platforms/team.yml}
  - name: Show the platform's status
    playbook: status.yml
    job_type: run
    extra_vars: {platform_name: team}
  - name: Roll the platform back
    playbook: rollback.yml
    job_type: run
    extra_vars: {platform_name: team}
    survey_spec:
      name: Rollback
      description: ""
      spec:
        - question_name: The revision (empty for the last good one before the latest install)
          variable: rollback_to
          type: text
          required: false
          default: ""
  - name: Tear the platform down
    playbook: teardown.yml
    job_type: run
    extra_vars: {platform_name: team}
    survey_spec:
      name: Teardown
      description: ""
      spec:
        - question_name: Type the platform's name to confirm
          variable: teardown_confirm
          type: text
          required: true
          default: ""
        - question_name: Kinds whose data may be destroyed, such as PersistentVolumeClaim
          variable: teardown_discard
          type: text
          required: false
          default: ""

# The survey is the workflow's, so that the plan and the install get the same answers.
workflow:
  name: Plan, approve and install the platform
  survey_spec:
    name: Install
    description: ""
    spec:
      - question_name: Only these components, separated by commas (empty for all)
        variable: install_only
        type: text
        required: false
        default: ""
      - question_name: Remove what has left the platform
        variable: install_prune
        type: multiplechoice
        choices: ["true", "false"]
        required: true
        default: "true"
      - question_name: Give containers default requests
        variable: team_limits
        type: multiplechoice
        choices: ["true", "false"]
        required: true
        default: "true"
      - question_name: Settings, as YAML
        variable: team_settings
        type: textarea
        required: false
        default: ""
  workflow_nodes:
    - identifier: plan
      unified_job_template: {type: job_template, name: Plan the platform}
      related:
        success_nodes: [{identifier: approve}]
    - identifier: approve
      unified_job_template:
        type: workflow_approval
        name: Approve the plan
        description: Read the output of the job before this step.
        timeout: 3600
      related:
        success_nodes: [{identifier: install}]
    - identifier: install
      unified_job_template: {type: job_template, name: Install the platform}
