package source

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
)

const (
	maxToolSize      = 256 << 20
	maxChecksumsSize = 1 << 20
)

// toolProject says how a project lays out its releases.
type toolProject struct {
	// oldest is the first version that takes the flags that render-ci passes, and whose templates cannot use DNS.
	oldest      string
	versionArgs []string
	// site is replaced by the tool's mirror, and dir is a version's directory there.
	site, dir string
	// archives are the names that one platform's release may have, and checksums the files that may list one's digest.
	archives, checksums []string
}

var toolProjects = map[string]toolProject{
	"helm": {
		oldest: "3.11.1", versionArgs: []string{"version", "--short"}, site: "https://get.helm.sh",
		archives: []string{"helm-v{version}-{os}-{arch}.tar.gz"}, checksums: []string{"{archive}.sha256sum", "{archive}.sha256"},
	},
	"kustomize": {
		oldest: "4.1.0", versionArgs: []string{"version"}, site: "https://github.com/kubernetes-sigs/kustomize/releases/download", dir: "kustomize/v{version}/",
		archives: []string{"kustomize_v{version}_{os}_{arch}.tar.gz", "kustomize_v{version}_{os}_{arch}.zip"}, checksums: []string{"checksums.txt"},
	},
}

// lockedPlatforms all get a checksum, so that the lock does not depend on the machine that wrote it.
var lockedPlatforms = []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64", "windows/amd64", "windows/arm64"}

func archivesOf(tool subject, platform string) (names []string) {
	system, architecture, _ := strings.Cut(platform, "/")
	for _, pattern := range toolProjects[tool.Name].archives {
		names = append(names, strings.NewReplacer("{version}", tool.Requested, "{os}", system, "{arch}", architecture).Replace(pattern))
	}
	return names
}

// getReleased copies a file of a tool's release. Only the environment can name the mirror, because what it serves is run.
func (n *network) getReleased(ctx context.Context, tool subject, file string, limit int64, w io.Writer) error {
	project := toolProjects[tool.Name]
	site := strings.TrimRight(cmp.Or(os.Getenv(toolVariable(tool.Name)+"_MIRROR"), project.site), "/")
	if err := checkURL(site, "https", "http"); err != nil {
		return err
	}
	return n.withoutConfig().get(ctx, site, site+"/"+strings.ReplaceAll(project.dir, "{version}", tool.Requested)+file, limit, w)
}

func (r *Resolver) lockedReleases(tool subject) []pin {
	return slices.DeleteFunc(r.locked.sorted(), func(p pin) bool {
		p.Archive = ""
		return p.subject != tool
	})
}

// pinReleases reads the published checksums. Those that the lock has already stay as they are.
func (r *Resolver) pinReleases(ctx context.Context, tool subject) (releases []pin, err error) {
	lists := map[string]string{}
	err = r.online(ctx, pin{subject: tool}, func(n *network) (err error) {
		r.options.Progress("fetching the checksums of " + tool.String())
		releases = r.lockedReleases(tool)
		for _, platform := range lockedPlatforms {
			for _, archive := range archivesOf(tool, platform) {
				p := pin{subject: tool}
				p.Archive = archive
				if _, known := r.locked[p.subject]; known {
					continue
				}
				if p.SHA256, err = n.publishedChecksum(ctx, tool, archive, lists); err != nil {
					return err
				} else if p.SHA256 != "" {
					releases = append(releases, p)
				}
			}
		}
		if len(releases) == 0 {
			return fail("no release of %s was found", tool).WithFix("correct the version")
		}
		return nil
	})
	if err == nil {
		err = r.use(releases...)
	}
	return releases, err
}

// publishedChecksum returns "" for an archive that was not released. lists holds the files fetched so far.
func (n *network) publishedChecksum(ctx context.Context, tool subject, archive string, lists map[string]string) (string, error) {
	for _, pattern := range toolProjects[tool.Name].checksums {
		file := strings.ReplaceAll(pattern, "{archive}", archive)
		if _, fetched := lists[file]; !fetched {
			var text strings.Builder
			if err := n.getReleased(ctx, tool, file, maxChecksumsSize, &text); err != nil && !isNotFound(err) {
				return "", err
			}
			lists[file] = text.String()
		}
		if digest := checksumOf(archive, lists[file]); digest != "" {
			return digest, nil
		}
	}
	return "", nil
}

// checksumOf reads the output of sha256sum, or a digest alone.
func checksumOf(archive, list string) string {
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); len(fields) > 0 && isDigest(fields[0]) && (len(fields) == 1 || path.Base(strings.TrimPrefix(fields[1], "*")) == archive) {
			return fields[0]
		}
	}
	return ""
}

func (r *Resolver) releasedTool(ctx context.Context, tool subject) (Resolved, error) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	isOurs := func(p pin) bool { return slices.Contains(archivesOf(tool, platform), p.Archive) }
	releases := r.lockedReleases(tool)
	var err error
	if !slices.ContainsFunc(releases, isOurs) {
		if releases, err = r.pinReleases(ctx, tool); err != nil {
			return Resolved{}, err
		}
	}
	index := slices.IndexFunc(releases, isOurs)
	if index < 0 {
		return Resolved{}, fail("no release of %s for %s was found", tool, platform).WithFix("pin another version")
	}
	p := releases[index]
	program, err := r.store.find(p)
	if err == nil && program == "" {
		if r.options.Offline {
			return Resolved{}, fail("%s is not in the download cache, and --offline forbids fetching it", tool).WithFix("run `render-ci lock` with the network")
		}
		err = r.online(ctx, p, func(n *network) error {
			_, err := r.download(p, func(file io.Writer) (string, error) {
				return copyDigest(file, func(w io.Writer) error { return n.getReleased(ctx, tool, p.Archive, maxToolSize, w) })
			})
			return err
		})
		if err == nil {
			program, err = r.store.open(p, r.store.archive(p))
		}
	}
	return Resolved{Path: program, Version: tool.Requested, Label: tool.Name + "-" + tool.Requested + "@" + p.SHA256[:12]}, err
}

// unpackTool takes the one executable out of a release.
func unpackTool(p pin, archive string, root *os.Root) error {
	if err := checkFile(archive, p.SHA256); err != nil {
		return err
	}
	name, found := executableName(p.Name), false
	take := func(header *tar.Header, content io.Reader) error {
		if found || header.Typeflag != tar.TypeReg || path.Base(header.Name) != name {
			return nil
		}
		found = true
		return writeStamped(root, name, 0o500, content)
	}
	if path.Ext(p.Archive) != ".zip" {
		if err := eachInArchive(archive, take); found {
			return err
		}
	} else if zipped, err := zip.OpenReader(archive); err == nil {
		defer zipped.Close()
		if content, err := zipped.Open(name); err == nil {
			return take(&tar.Header{Typeflag: tar.TypeReg, Name: name}, content)
		}
	}
	return fail("%s is not an archive that holds %s", p.Archive, name).WithFix("check the mirror")
}
