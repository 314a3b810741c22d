---
name: Check without a cluster
"on":
  pull_request:
jobs:
  render:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v4
      - name: Render
        run: >-
          ansible-playbook slipway.k8s.render -e platform_file=platform.yml
          -e render_capture=production.cluster.json -e render_to=rendered
      - uses: actions/upload-artifact@v4
        with: {name: rendered, path: rendered}
