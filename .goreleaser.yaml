version: 2
project_name: render-ci

builds:
  - main: ./cmd/render-ci
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # No -buildid=: the render cache tells builds apart by Go's build ID.
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

# action/install.sh spells these names too.
archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]

checksum:
  name_template: checksums.txt

git:
  # The moving major tag is on the same commit as a release's own.
  ignore_tags: ["v0", "v1"]

release:
  prerelease: auto
