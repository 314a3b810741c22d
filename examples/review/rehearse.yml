---
name: Rehearse
"on":
  pull_request:
jobs:
  rehearse: # it has no credential for any cluster
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions: {contents: read, pull-requests: write}
    defaults:
      run: {working-directory: change}
    steps:
      - uses: actions/checkout@v4
        with: {path: change, persist-credentials: false}
      - uses: actions/checkout@v4
        with: {path: base, ref: "${{ github.base_ref }}", persist-credentials: false}
      - name: Rehearse
        run: >-
          ansible-playbook slipway.k8s.rehearse -e platform_file=platform.yml -e rehearse_from=../base/platform.yml
          -e rehearse_capture=production.cluster.json -e rehearse_report=rehearsal.md
      - name: Comment with the report
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file rehearsal.md
