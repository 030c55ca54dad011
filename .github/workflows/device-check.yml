name: Device check

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  device-check:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - run: make device-check
      - name: Build the iPhone benchmark
        if: runner.os == 'macOS'
        working-directory: runtime/swift/Benchmark
        run: |
          brew install xcodegen
          ../../../.venv/bin/edge-export ../../../models/birds-gan-student --target coreml --out Inputs/bundle
          xcodegen
          xcodebuild build-for-testing -scheme Benchmark -destination generic/platform=iOS CODE_SIGNING_ALLOWED=NO
