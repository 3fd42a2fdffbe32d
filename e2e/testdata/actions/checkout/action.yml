name: checkout
description: Stands in for actions/checkout. Like it, fetches one commit and leaves its token in the git config.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        TOKEN: ${{ github.token }}
      run: |
        git init --quiet
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        git config "http.$GITHUB_SERVER_URL/.extraheader" "AUTHORIZATION: basic $(printf 'x-access-token:%s' "$TOKEN" | base64 | tr -d '\n')"
        git fetch --quiet --no-tags --depth=1 origin "$GITHUB_SHA"
        git checkout --quiet --detach "$GITHUB_SHA"
