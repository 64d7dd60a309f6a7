name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: choco install make
        if: runner.os == 'Windows'
      - run: make test PYTHON=python
        shell: bash
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: table1-report-${{ matrix.os }}-${{ matrix.python }}
          path: build/table1-tested
