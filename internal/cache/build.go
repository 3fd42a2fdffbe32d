package cache

import (
	"fmt"
	"io"
	"os"
	"sync"
)

// BuildID tells this build of render-ci from every other. Go writes a hash of a program's whole
// content near its start on every platform, so the first bytes stand for the rest.
var BuildID = sync.OnceValues(func() (string, error) {
	const headerSize = 64 << 10
	name, err := os.Executable()
	if err != nil {
		return "", err
	}
	executable, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer executable.Close()
	info, err := executable.Stat()
	if err != nil {
		return "", err
	}
	header, err := io.ReadAll(io.LimitReader(executable, headerSize))
	return fmt.Sprintf("%s-%d", Digest(header), info.Size()), err
})
