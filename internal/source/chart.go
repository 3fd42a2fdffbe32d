package source

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart/loader"

	"render-ci/internal/diag"
	"render-ci/internal/workspace"
)

// Helm's repo and registry packages are not used: they link its cluster client, which every run
// would pay for at start-up, and they parse a whole index to find one chart.

// isVersion reports whether text is one version, as opposed to a range or a name.
func isVersion(text string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
	return err == nil
}

// highest returns the version that a request stands for by Helm's rules, or "".
func highest(versions []string, requested string) string {
	if slices.Contains(versions, requested) {
		return requested
	}
	constraint, err := semver.NewConstraint(requested)
	if err != nil {
		return ""
	}
	var best *semver.Version
	for _, text := range slices.Sorted(slices.Values(versions)) { // builds of one version tie
		if version, err := semver.NewVersion(text); err == nil && constraint.Check(version) && (best == nil || !version.LessThan(best)) {
			best = version
		}
	}
	if best == nil {
		return ""
	}
	return best.Original()
}

func noSuchVersion(wanted subject, requested string, versions []string) error {
	problem := fail("%s has no version %s of chart %s", wanted.URL, requested, wanted.Name).WithFix("correct the version")
	if newest := cmp.Or(highest(versions, "*"), highest(versions, ">=0.0.0-0")); newest != "" {
		problem.Fix += "; the newest is " + newest
	}
	return problem
}

func (n *network) findRelease(ctx context.Context, wanted request, requested string) (chartRelease, error) {
	index, err := n.index(ctx, wanted)
	if err != nil {
		return chartRelease{}, err
	}
	releases, err := index.releases(wanted.Name)
	if err != nil {
		return chartRelease{}, fail("%s has no usable index.yaml: %v", wanted.URL, err).
			WithFix("name a chart repository; write a registry as oci://, and a git repository with .git at its end or git+ before it")
	}
	if len(releases) == 0 {
		return chartRelease{}, fail("%s has no chart %q", wanted.URL, wanted.Name).WithFix("%s", diag.Suggest(wanted.Name, index.names()))
	}
	var versions []string
	for _, release := range releases {
		versions = append(versions, release.Version)
	}
	if version := highest(versions, requested); version != "" {
		return releases[slices.Index(versions, version)], nil
	}
	return chartRelease{}, noSuchVersion(wanted.subject, requested, versions)
}

// below resolves a reference as Helm does: from the repository as a directory, keeping its query.
func below(repository, reference string) (string, error) {
	base, err := url.Parse(repository)
	if err != nil {
		return "", err
	}
	target, err := url.Parse(reference)
	if err != nil || target.IsAbs() {
		return reference, err
	}
	target = base.JoinPath("/").ResolveReference(target)
	if origin(target) == origin(base) {
		target.RawQuery = cmp.Or(base.RawQuery, target.RawQuery)
	}
	return target.String(), nil
}

// downloadChart writes the archive of exactly the requested version, and returns its digest.
func (n *network) downloadChart(ctx context.Context, wanted request, to io.Writer) (string, error) {
	var archive bytes.Buffer
	var listed string
	digest, err := copyDigest(io.MultiWriter(to, &archive), func(w io.Writer) (err error) {
		if wanted.isOCI() {
			return n.pull(ctx, strings.TrimPrefix(wanted.private, "oci://")+"/"+wanted.Name, wanted, w)
		}
		listed, err = n.getRelease(ctx, wanted, w)
		return err
	})
	if err != nil {
		return "", err
	}
	if _, err := loader.LoadArchiveFiles(&archive); err != nil {
		return "", fail("what was sent for %s is not a chart's archive: %v", wanted.subject, err).WithFix("check the repository, and any proxy or login page before it")
	}
	if isDigest(listed) && listed != digest {
		return "", fail("%s does not match its repository's index: its SHA-256 is %s, not %s", wanted.subject, digest, listed).
			WithFix("it was republished or tampered with; ask its publisher, or use another version")
	}
	return digest, nil
}

// getRelease copies an archive that an index lists, and returns the digest listed with it.
func (n *network) getRelease(ctx context.Context, wanted request, w io.Writer) (string, error) {
	release, err := n.findRelease(ctx, wanted, wanted.Requested)
	if err != nil {
		return "", err
	}
	if len(release.URLs) == 0 {
		return "", fail("the index lists no archive for %s", wanted.subject).WithFix("use another version")
	}
	address, err := below(wanted.private, n.repositories.mirrored(release.URLs[0]))
	if err != nil {
		return "", err
	}
	if reference, isOCI := strings.CutPrefix(address, "oci://"); isOCI {
		if colon := strings.LastIndex(reference, ":"); colon > strings.LastIndex(reference, "/") {
			reference, wanted.Requested = reference[:colon], reference[colon+1:]
		}
		return "", n.pull(ctx, reference, wanted, w) // the registry's own digests are checked
	}
	return strings.TrimPrefix(release.Digest, "sha256:"), n.get(ctx, wanted.private, address, workspace.MaxFileSize, w)
}
