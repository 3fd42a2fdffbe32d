#!/usr/bin/env bash
# Pushes COMMIT to the pull request's branch. If that fails, the check that follows finds the files stale.
# shellcheck source=action/lib.sh
source "$GITHUB_ACTION_PATH/action/lib.sh"

cd "$WITH_DIRECTORY"
# COMMIT is a child of HEAD_SHA, so the lease forces nothing. It keeps a deleted or rewound branch as it is.
if as_text remote_git push "--force-with-lease=refs/heads/$HEAD_REF:$HEAD_SHA" "$COMMIT:refs/heads/$HEAD_REF"; then
  output pushed true
  annotate notice "pushed the rendered files to $HEAD_REF as $COMMIT"
else
  annotate warning "cannot push to $HEAD_REF: either it has moved on, or the token lacks the permission contents: write"
fi
