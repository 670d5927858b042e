name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, tests: "" }
          - { os: macos-latest, tests: platform }
          - { os: windows-latest, tests: platform }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python -m pip install --editable ".[test]"
      - run: python -m pytest --numprocesses=auto -m "${{ matrix.tests }}"
