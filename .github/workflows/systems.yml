# Tests each wheel on its own system, and attaches the wheels to the release of a tag such as v3.0.0.
name: systems
on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: make test-wheels
      - uses: actions/upload-artifact@v6
        with: {name: dist, path: dist}

  test:
    needs: wheels
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: windows-latest, python: "3.10", platform: win_amd64}
          - {runner: windows-latest, python: "3.13", platform: win_amd64}
          - {runner: macos-latest, python: "3.13", platform: macosx_12_0_arm64}
          - {runner: macos-15-intel, python: "3.11", platform: macosx_12_0_x86_64}
          - {runner: ubuntu-latest, python: "3.13", platform: manylinux2014_x86_64}
          - {runner: ubuntu-24.04-arm, python: "3.11", platform: manylinux2014_aarch64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with: {name: dist, path: dist}
      - name: Install the wheel
        env:
          PLATFORM: ${{ matrix.platform }}
        run: python -m pip install "$(echo dist/*-"$PLATFORM".whl)[all]" -r .ci/portable-requirements.txt
      # Unlike `python -m pytest`, this does not import the clone's own package.
      - run: pytest @.ci/portable-tests.txt tests/geometry tests/test_compiled.py
      - name: Install from source, and score
        run: |
          python -m pip install --force-reinstall --no-deps dist/*.tar.gz
          acdc-score fixtures/good fixtures/reference --min dice=0.9

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v7
        with: {name: dist, path: dist}
      - name: Check that the tag names this version
        run: test -f "dist/acdc_score-${GITHUB_REF_NAME#v}.tar.gz"
      - name: Attach the wheels and the sdist
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md."
          gh release upload "$GITHUB_REF_NAME" dist/* --clobber
