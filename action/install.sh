#!/usr/bin/env bash
# Puts render-ci at BINARY: the release of the Action's own commit if there is one, else a build of its source.
# shellcheck source=action/lib.sh
source "$GITHUB_ACTION_PATH/action/lib.sh"

[[ ! -f $BINARY ]] || exit 0
mkdir -p "$(dirname "$BINARY")"
scratch=$(mktemp -d "$RUNNER_TEMP/render-ci-install.XXXXXX")
trap 'cd "$RUNNER_TEMP" && rm -rf "$scratch"' EXIT
program=$(basename "$BINARY")

# download NAME: fetches a file of the release, and returns 1 if there is no such file.
download() {
  local url=$RELEASES_URL/$RELEASE/$1 status
  status=$(curl --silent --show-error --location --retry 3 --connect-timeout 20 --max-time 300 --write-out '%{http_code}' --output "$1" "$url") ||
    fail "cannot download $url; run the job again, or install render-ci and set the input binary"
  [[ $status != 404 ]] || return 1
  [[ $status == 200 ]] || fail "$url answered $status; run the job again, or install render-ci and set the input binary"
}

# from_release returns 1 if the release has no archive for this runner. As a condition it runs without -e.
from_release() {
  local os arch extension=tar.gz archive want
  case $RUNNER_OS in
    Linux) os=linux ;;
    macOS) os=darwin ;;
    Windows) os=windows extension=zip ;;
    *) return 1 ;;
  esac
  case $RUNNER_ARCH in
    X64) arch=amd64 ;;
    ARM64) arch=arm64 ;;
    *) return 1 ;;
  esac
  archive=render-ci_${RELEASE#v}_${os}_$arch.$extension
  download "$archive" || return 1
  download checksums.txt || fail "the release $RELEASE has no checksums.txt, so $archive was not used"
  want=$(awk -v name="$archive" '$2 == name { print $1 }' checksums.txt)
  [[ -n $want && $(sha256 <"$archive") == "$want" ]] || fail "$archive does not match the checksums of $RELEASE, and was not used; run the job again"
  if [[ $extension == zip ]]; then unzip -q "$archive" "$program"; else tar -xzf "$archive" "$program"; fi || fail "cannot unpack $archive"
  echo "Installed the release $RELEASE."
}

# actions/setup-go would change the Go of the caller's later steps. Any Go from 1.21 fetches the right one.
from_source() {
  command -v go >/dev/null || fail "this ref has no release, and building it needs Go; use a release tag, or run actions/setup-go first"
  CGO_ENABLED=0 GOTOOLCHAIN=auto GOWORK=off GOOS='' GOARCH='' \
    go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -ldflags "-s -w -X main.version=$RELEASE" -o "$scratch/$program" ./cmd/render-ci
  echo "Built render-ci from source."
}

cd "$scratch"
if [[ -z $RELEASE ]]; then
  from_source
elif ! from_release; then
  annotate notice "$RELEASES_URL/$RELEASE has no archive for $RUNNER_OS $RUNNER_ARCH, so render-ci is built from source"
  from_source
fi
mv "$program" "$BINARY"
