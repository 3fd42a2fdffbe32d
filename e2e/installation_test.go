//go:build e2e

package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

const releaseVersion = "1.2.3"

var releaseArchive = fmt.Sprintf("render-ci_%s_%s_%s.tar.gz", releaseVersion, runtime.GOOS, runtime.GOARCH)

// sharedDirectory is filled by the first test that asks for it, and lasts as long as the binary.
type sharedDirectory struct {
	once sync.Once
	path string
}

func (d *sharedDirectory) get(t *testing.T, name string, fill func(*sandbox)) string {
	t.Helper()
	d.once.Do(func() {
		s := newSandbox(t, "")
		s.dir = filepath.Join(filepath.Dir(binary), name)
		if err := os.Mkdir(s.dir, 0o755); err != nil {
			t.Fatal(err)
		}
		fill(s)
		d.path = s.dir
	})
	if d.path == "" {
		t.Fatalf("another test failed to make the %s directory", name)
	}
	return d.path
}

var publishedDirectory, cloneDirectory, releaseDirectory sharedDirectory

// publishedURL returns the URL of a repository with the checkout's files as they are now, tagged as a release.
func publishedURL(t *testing.T) string {
	return "file://" + publishedDirectory.get(t, "published", func(s *sandbox) {
		s.git("init", "--quiet", "--bare", "--initial-branch=main")
		s.git("--work-tree", repositoryRoot, "add", "--all")
		s.git("--work-tree", repositoryRoot, "commit", "--quiet", "--message=Release")
		s.git("tag", "v"+releaseVersion)
		s.git("tag", "v1")
	})
}

// sourceClone returns a clone of publishedURL. Tests share it, as Go compiles a module anew in each directory.
func sourceClone(t *testing.T) string {
	return cloneDirectory.get(t, "clone", func(s *sandbox) { s.git("clone", "--quiet", publishedURL(t), ".") })
}

// releaseFiles returns a directory with what goreleaser makes of .goreleaser.yaml, for this machine's platform only.
func releaseFiles(t *testing.T) string {
	return releaseDirectory.get(t, "release", func(s *sandbox) {
		s.withGo().write("config.yaml", fmt.Sprintf("dist: %q\n%s", s.path("dist"), readProjectFile(t, ".goreleaser.yaml")))
		s.replace("config.yaml", "goos: [linux, darwin, windows]", "goos: ["+runtime.GOOS+"]")
		s.replace("config.yaml", "goarch: [amd64, arm64]", "goarch: ["+runtime.GOARCH+"]")
		config := s.path("config.yaml")
		inClone := *s
		inClone.dir = sourceClone(t)
		inClone.git("remote", "set-url", "origin", "https://github.com/OWNER/render-ci") // only its spelling is read
		inClone.run(tool(t, "services", "goreleaser"), "release", "--skip=publish,announce", "--config", config).expect(t, 0)
	}) + "/dist"
}

func readProjectFile(t testing.TB, name string) string {
	t.Helper()
	return (&sandbox{t: t, dir: repositoryRoot}).read(name)
}

// withGo lets the sandbox build with the caches that built the binary under test, and with no network.
func (s *sandbox) withGo() *sandbox {
	s.t.Helper()
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS"} {
		value, err := exec.Command("go", "env", name).Output()
		if err != nil {
			s.t.Fatal(err)
		}
		s.env = append(s.env, name+"="+strings.TrimSpace(string(value)))
	}
	s.env = append(s.env, "CGO_ENABLED=0", "GOPROXY=off")
	s.run("go", "telemetry", "off").expect(s.t, 0) // it would write to the home directory after the test
	return s
}

func TestReleaseArchiveRendersWithNothingElseInstalled(t *testing.T) {
	t.Parallel()
	unpacked := newSandbox(t, "")
	unpacked.run("tar", "-xzf", filepath.Join(releaseFiles(t), releaseArchive)).expect(t, 0)
	unpacked.read("LICENSE")
	program := unpacked.path("render-ci")
	if id := unpacked.withGo().run("go", "tool", "buildid", program).expect(t, 0).stdout; strings.TrimSpace(id) == "" {
		t.Error("the binary has no build ID, which the render cache's key needs")
	}
	if runtime.GOOS == "linux" {
		file, err := elf.Open(program)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if file.Section(".interp") != nil {
			t.Error("the binary is not static")
		}
	}

	shop := newSandbox(t, "").withExamples()
	shop.env = append(shop.env, "PATH=")
	if version := shop.run(program, "version").expect(t, 0).stdout; !strings.HasPrefix(version, "render-ci v"+releaseVersion+"\n") {
		t.Errorf("version says %q", version)
	}
	expectExamplesRendered(shop, "rendered", program, "render")
	shop.run(program, "check").expect(t, 0)
}

func TestCloneRendersWithGoRun(t *testing.T) {
	t.Parallel()
	releaseFiles(t) // goreleaser refuses a clone in which files are missing
	s := newSandbox(t, "").withGo()
	s.dir = sourceClone(t)
	expectExamplesRendered(s, "examples/rendered", "go", "run", "./cmd/render-ci", "-C", "examples", "render")
}

// expectExamplesRendered removes the example shop's output, and requires that a command writes it again.
func expectExamplesRendered(s *sandbox, dir, program string, args ...string) {
	s.t.Helper()
	if err := os.RemoveAll(s.path(dir)); err != nil {
		s.t.Fatal(err)
	}
	s.run(program, args...).expect(s.t, 0)
	for _, name := range []string{"dev.yaml", "staging.yaml", "prod.yaml"} {
		if s.read(dir+"/"+name) != readProjectFile(s.t, "examples/rendered/"+name) {
			s.t.Errorf("%s differs from the committed file", name)
		}
	}
}
