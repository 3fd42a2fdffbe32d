package gitrepo

import (
	"context"
	"strings"
)

// RemoteURLs returns the URLs of the remotes of the working tree at root. They may hold credentials.
func RemoteURLs(ctx context.Context, root string) ([]string, error) {
	output, err := (&Repo{root: root}).git(ctx, "config", "--local", "--get-regexp", `^remote\..*\.url$`)
	if isNo(err) {
		return nil, nil
	}
	var addresses []string
	for line := range strings.Lines(output) {
		_, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		addresses = append(addresses, address)
	}
	return addresses, err
}

// DefaultBranch returns the branch that origin's HEAD is, or "" if the clone at root does not say.
func DefaultBranch(ctx context.Context, root string) string {
	output, _ := (&Repo{root: root}).git(ctx, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
	return strings.TrimPrefix(output, "refs/remotes/origin/")
}
