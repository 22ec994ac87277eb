# Copy this to .github/workflows/calls.yml.
name: calls
on: [push, pull_request]

permissions:
  contents: read

jobs:
  calls:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12" # the one that made the baseline

      # xtrace is on no index: give the path of a wheel that you built and keep.
      - run: pip install -e . pytest vendor/xtrace-*.whl

      - name: Check the calls
        run: >
          xtrace check calls.baseline --format markdown -o "$RUNNER_TEMP/check.md"
          -- pytest -q

      - name: Write the summary
        if: ${{ !cancelled() }}
        run: |
          cat "$RUNNER_TEMP/check.md" >> "$GITHUB_STEP_SUMMARY"
          xtrace diff calls.baseline --format markdown >> "$GITHUB_STEP_SUMMARY"
