---
name: Test

"on":
  push:
    branches: [main]
  pull_request:
  workflow_call:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # some tests run the code of earlier releases
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.11"
      # The sandbox's node needs root.
      - run: sudo --set-home env "PYTHON=$PYTHON" bash .ci/run
        env:
          PYTHON: ${{ steps.python.outputs.python-path }}

  thorough:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' || github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [slow-test, oldest, awx, newest, kill-test, helm-test]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # some tests run the code of earlier releases
      - run: sudo --set-home env CI=true make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
