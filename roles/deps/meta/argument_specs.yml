---
# Booleans and lists are `raw` because an AWX survey sends text, and empty text for "unset".
argument_specs:
  main:
    short_description: Lock, update and vendor what a platform downloads
    description:
      - Writes each chart's version and SHA-256, and each URL's SHA-256, to a lock file beside the platform file. Every
        later run uses that file.
      - It runs on the control node, which needs C(helm), and uses no cluster. With several hosts, the lock file has what
        any of them needs.
      - In check mode it writes nothing, and reports whether it would.
      - Sets C(deps_result), with the keys C(dependencies), C(images) or C(outdated), and C(notes) for what it could not
        lock or check.
    author: The Slipway maintainers (@slipway)
    options:
      deps_platform:
        description: The platform, as a mapping or as YAML text. It can have no lock file, so this serves only
          O(deps_outdated) and O(deps_images).
        type: raw
      deps_platform_file:
        description: A platform file, looked for in the calling role, from the current directory and beside the playbook.
        type: str
      deps_extra_components:
        description: The components that an install adds to the file's, such as those of the role C(gitops).
        type: raw
        default: []
      deps_upgrade:
        description: V(true), or names or globs of components. They get the newest that their C(version) allows, and
          their URLs are taken as they are now.
        type: raw
        default: false
      deps_outdated:
        description: Whether to write nothing, and to list what is newer, inside and outside the allowed range.
        type: raw
        default: false
      deps_vendor:
        description: A folder that gets every download. The lock file names it, so that later runs need no network, and
          later runs of this role keep it up to date.
        type: str
      deps_images:
        description:
          - A file that gets a line for each image, with its address on the mirror if C(image_mirrors) has one.
          - Charts are rendered for C(render_capture) or C(render_kube_version), as the role C(render) has them.
        type: str
