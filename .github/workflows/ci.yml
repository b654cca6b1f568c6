# This workflow has not run on GitHub yet. Its commands have been run on x86-64 Linux elsewhere.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: Tests, lints and docs
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal --component clippy,rustfmt
      - run: rustup default stable
      - run: .ci/run

  oldest-rust:
    name: Oldest supported Rust
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - name: Install the release that Cargo.toml names
        run: |
          oldest=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$oldest" --profile minimal
          rustup default "$oldest"
      # The examples and tests are checked too, since they hold the code that the macro generates.
      - run: scripts/with-cuda cargo check --workspace --all-targets --locked
