#!/usr/bin/env bash
# Fetches the pull request's own commit. The default checkout has only its merge with the base.
# shellcheck source=action/lib.sh
source "$GITHUB_ACTION_PATH/action/lib.sh"

cd "$WITH_DIRECTORY"
git cat-file -e "$HEAD_SHA^{commit}" 2>/dev/null || remote_git fetch --depth=1 "$HEAD_SHA" ||
  fail "cannot fetch the pull request's commit; give the token the permission contents: read"
