---
__gitops_settings:
  state: "{{ gitops_state }}"
  has_platform: "{{ gitops_platform is truthy }}"
  namespace: "{{ gitops_namespace }}"
  argocd: "{{ gitops_argocd }}"
  repositories: "{{ gitops_repositories }}"
  clusters: "{{ gitops_clusters }}"
  projects: "{{ gitops_projects }}"
  default_project: "{{ gitops_default_project }}"
  root: "{{ gitops_root }}"
  cascade: "{{ gitops_cascade }}"
  timeout: "{{ gitops_timeout }}"
  wait_children: "{{ gitops_wait_children }}"
  revision: "{{ gitops_revision }}"
__gitops_components: "{{ __gitops_settings | slipway.k8s.gitops_components }}"
__gitops_platform_file: "{{ gitops_platform if gitops_platform is string else '' }}"
__gitops_platform: "{{ '' if __gitops_platform_file else gitops_platform or {'name': gitops_name, 'components': []} }}"
__gitops_action: "{{ 'teardown' if gitops_state == 'absent' else 'install' }}"
__gitops_run:
  action: "{{ __gitops_action }}"
  results: [gitops_result, "{{ __gitops_action }}_result"]
  # An install prunes what it is not told of, so one with no variables at all would take the whole bootstrap down.
  refusal: >-
    {{ 'there is nothing to bootstrap. Set gitops_argocd, gitops_root or both. To take a bootstrap down, set gitops_state to absent'
       if gitops_state == 'present' and gitops_argocd is falsy and gitops_root is falsy else '' }}
  options:
    name: ""
    definition: "{{ __gitops_platform }}"
    definition_file: "{{ __gitops_platform_file }}"
    extra_components: "{{ __gitops_components }}"
