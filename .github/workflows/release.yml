name: release
on:
  push:
    tags: ["v*.*.*"]
permissions: {}
jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: {contents: write}
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-go@v7
        # A release is built from nothing that another run could have left.
        with: {go-version-file: go.mod, cache: false}
      - uses: goreleaser/goreleaser-action@v6
        with: {version: "~> v2", args: release --clean --timeout 55m}
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GORELEASER_CURRENT_TAG: ${{ github.ref_name }}
          # Set here and not in .goreleaser.yaml, so that the tests' builds share Go's build cache.
          GOFLAGS: -trimpath

      # Only now, so that `uses: ...@v1` never names a commit whose archives are not there yet.
      - name: Move the major tag
        if: ${{ !contains(github.ref_name, '-') }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          major=${GITHUB_REF_NAME%%.*}
          commit=$(git rev-parse HEAD)
          if git rev-parse --quiet --verify "refs/tags/$major"; then
            gh api --method PATCH "repos/$GITHUB_REPOSITORY/git/refs/tags/$major" -f sha="$commit" -F force=true
          else
            gh api "repos/$GITHUB_REPOSITORY/git/refs" -f ref="refs/tags/$major" -f sha="$commit"
          fi
