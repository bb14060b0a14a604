# Checks that are too slow for every change, or that can fail with no change at all.
name: Retrain and check links

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  retrain:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make install
      - name: Reach the committed verdicts from nothing
        run: .venv/bin/morgan reproduce --retrain
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: retrained-book
          path: _build

  links:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make book
      - uses: lycheeverse/lychee-action@v2
        with:
          # Publishers answer robots with 403 or 429, though the page is there. _static holds the theme's templates.
          args: >-
            --no-progress --accept 200..=299,403,429 --exclude-path _static
            README.md CHANGELOG.md '_build/html/**/*.html'
          fail: true
