# Copy this to .github/workflows/calls.yml.
name: calls
on: pull_request

permissions:
  contents: read

jobs:
  calls:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # HEAD is the merge, and HEAD^ the branch that it goes into
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # xtrace is on no index: give the path of a wheel that you built and keep.
      - run: pip install -e . pytest vendor/xtrace-*.whl

      # With a baseline, put its path in place of "--against HEAD^" and of "xtrace.data.old" below.
      - name: Check the calls
        run: >
          xtrace check --against HEAD^ -d xtrace.data --format markdown -o "$RUNNER_TEMP/check.md"
          -- pytest -q

      - name: Write the summary
        if: ${{ !cancelled() }}
        run: |
          cat "$RUNNER_TEMP/check.md" >> "$GITHUB_STEP_SUMMARY"
          xtrace diff xtrace.data.old xtrace.data --own-code --format markdown >> "$GITHUB_STEP_SUMMARY"
