---
# What may hold a credential is `raw`, because the message about a wrong type would quote the value.
argument_specs:
  main:
    short_description: Bootstrap Argo CD and a root Application
    description:
      - Appends Argo CD, its credentials, its projects and a root Application to a platform, and installs or removes that.
      - The variables of the roles C(slipway.k8s.install) and C(slipway.k8s.teardown) work too, except for those that name
        a platform or add components.
      - Sets C(gitops_result), and also C(install_result) or C(teardown_result), to the result of M(slipway.k8s.platform).
      - Reads the host variable C(slipway_connection), a mapping of the connection options.
    author: The Slipway maintainers (@slipway)
    options:
      gitops_state:
        description: Whether to install or to tear down. Teardown includes O(gitops_platform).
        type: str
        choices: [present, absent]
        default: present
      gitops_platform:
        description: What Argo CD stands on, as a platform or the path of a platform file.
        type: raw
        default: {}
      gitops_name:
        description: The platform's name when there is no O(gitops_platform).
        type: str
        default: gitops
      gitops_namespace:
        description: Argo CD's namespace. Its published C(install.yaml) works only in V(argocd).
        type: str
        default: argocd
      gitops_argocd:
        description: Argo CD as a component, with any source. Left out, Argo CD must be installed already.
        type: raw
        default: {}
      gitops_repositories:
        description:
          - A list with the keys of Argo CD's repository Secrets, such as C(url), C(password) and C(sshPrivateKey).
          - With C(template) the C(url) is a prefix, and the credentials serve every repository under it.
          - With C(write) they are those that the source hydrator pushes with. Reading needs an entry of its own.
        type: raw
        default: []
      gitops_clusters:
        description: A list with the keys of Argo CD's cluster Secrets, such as C(name), C(server) and C(config),
          which is a mapping. An entry may also have C(namespaces), C(project) and C(labels).
        type: raw
        default: []
      gitops_projects:
        description: AppProjects, each a C(name) with the fields of its spec, a C(name) with a C(spec), or a manifest.
        type: list
        elements: dict
        default: []
      gitops_default_project:
        description: Whether to create the project C(default). Turn it off if O(gitops_argocd) brings its own.
        type: raw
        default: true
      gitops_root:
        description:
          - The root Application, in the same forms as a project. It needs C(syncPolicy.automated) to become Synced.
          - Unless it says otherwise, it is named C(root) and deploys to Argo CD's namespace.
          - It may also be a component with a source of its own. The component is always called C(root-application).
        type: raw
        default: {}
      gitops_wait_children:
        description: Whether the install also waits for the Applications that the root deploys.
        type: raw
        default: false
      gitops_revision:
        description: A commit that the root must have synced.
        type: str
        default: ""
      gitops_timeout:
        description: The timeout of each of these components, in place of the platform's.
        type: raw
        default: ""
      gitops_cascade:
        description:
          - Whether removing the root deletes the workloads (V(foreground), V(background)) or keeps them (V(none)).
          - It beats a C(cascade) in O(gitops_root).
          - Left out, an install records V(none), and a teardown or prune follows the record.
        type: str
        choices: ["", none, foreground, background]
        default: ""
