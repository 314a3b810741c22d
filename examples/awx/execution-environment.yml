---
# Only `helm` and `kustomize` components need an image of your own:
#   ansible-builder build --tag registry.example.com/slipway-ee:0.1.0
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  galaxy: collections/requirements.yml
  system:
    - git-core [platform:rpm]  # for a kustomization with remote bases
additional_build_steps:
  prepend_galaxy:
    - RUN dnf install -y git-core  # the collection comes from Git
  append_final:
    - ARG TARGETARCH=amd64
    - >-
      RUN curl -fsSL https://get.helm.sh/helm-v3.19.0-linux-$TARGETARCH.tar.gz
      | tar -xz -C /usr/local/bin --strip-components=1 linux-$TARGETARCH/helm
    - COPY --from=registry.k8s.io/kustomize/kustomize:v5.7.1 /app/kustomize /usr/local/bin/kustomize
