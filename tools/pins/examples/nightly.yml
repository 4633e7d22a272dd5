# A nightly release of a fork, for .github/workflows/. The fork's default branch holds pins.toml,
# pr-set.json and feature-checks.json. In the repository's settings, define:
#   the variable MYNA_PINS   what pip installs: git+URL-OF-MYNA@COMMIT#subdirectory=tools/pins
#   the secret PINS_TOKEN    may write contents and workflows, since upstream edits its own
# The pinned code runs only in `verify`, which cannot write. Equal inputs give the same commit, so
# each job assembles it again.
name: nightly
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
concurrency: nightly
permissions:
  contents: read
  pull-requests: read
defaults:
  run:
    shell: bash
env:
  GH_REPO: ${{ github.repository }}
  GH_TOKEN: ${{ github.token }}
  MYNA_PINS: ${{ vars.MYNA_PINS }}

jobs:
  assemble:
    runs-on: ubuntu-latest
    outputs:
      tag: ${{ steps.sim.outputs.tag }}
      commit: ${{ steps.sim.outputs.commit }}
      release: ${{ steps.sim.outputs.release }}
      last: ${{ steps.sim.outputs.last }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          token: ${{ secrets.PINS_TOKEN }}
      - run: pipx install "$MYNA_PINS"
      - id: sim
        run: |
          last=$(gh release list --exclude-drafts --limit 1 --json tagName --jq '.[].tagName')
          myna-pins sim --push-mirror --last-release "$last" \
            --markdown "$GITHUB_STEP_SUMMARY" --json >report.json
          jq -r --arg last "$last" \
            '"tag=\(.base.tag)", "commit=\(.commit)", "release=\(.release)", "last=\($last)"' \
            report.json >>"$GITHUB_OUTPUT"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.json

  verify:
    needs: assemble
    if: needs.assemble.outputs.release != needs.assemble.outputs.last
    runs-on: ubuntu-latest
    env:
      TAG: ${{ needs.assemble.outputs.tag }}
      COMMIT: ${{ needs.assemble.outputs.commit }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: pipx install "$MYNA_PINS"
      - run: |
          myna-pins verify --tag "$TAG" --markdown "$GITHUB_STEP_SUMMARY" --json >report.json
          test "$(jq -r .commit report.json)" = "$COMMIT"

  publish:
    needs: [assemble, verify]
    runs-on: ubuntu-latest
    env:
      GH_TOKEN: ${{ secrets.PINS_TOKEN }}
      TAG: ${{ needs.assemble.outputs.tag }}
      COMMIT: ${{ needs.assemble.outputs.commit }}
      RELEASE: ${{ needs.assemble.outputs.release }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          token: ${{ secrets.PINS_TOKEN }}
      - run: pipx install "$MYNA_PINS"
      - run: |
          myna-pins sim --tag "$TAG" --markdown notes.md
          git push origin "$COMMIT:refs/tags/$RELEASE"
          gh release create "$RELEASE" --verify-tag --notes-file notes.md
