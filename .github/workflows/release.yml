---
# A tag such as v1.2.3 publishes the operator's image, and then the collection that refers to it.
name: Release

"on":
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # some tests run the code of earlier releases
      - name: Check that galaxy.yml and the changelog have the tag's version
        run: |
          grep --fixed-strings --line-regexp "version: ${GITHUB_REF_NAME#v}" galaxy.yml
          grep --fixed-strings --line-regexp "  ${GITHUB_REF_NAME#v}:" changelogs/changelog.yaml
      - name: Check that galaxy.yml names a real repository
        run: "! grep '^repository: .*example[.]org' galaxy.yml"

  test:
    needs: version
    uses: ./.github/workflows/test.yml

  image:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - name: Build and push the image
        run: >-
          docker buildx build --file Containerfile --platform linux/amd64,linux/arm64 --push
          --tag "ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/slipway-operator:${GITHUB_REF_NAME#v}"
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .

  collection:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make dist
      - name: Publish to Ansible Galaxy
        run: .venv/bin/ansible-galaxy collection publish dist/*.tar.gz
        env:
          ANSIBLE_GALAXY_SERVER_LIST: galaxy
          ANSIBLE_GALAXY_SERVER_GALAXY_URL: https://galaxy.ansible.com/api/
          ANSIBLE_GALAXY_SERVER_GALAXY_TOKEN: ${{ secrets.GALAXY_API_KEY }}
      - name: Attach the tarball to a GitHub release
        run: gh release create "$GITHUB_REF_NAME" dist/*.tar.gz --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}
