//go:build !linux

package gitrepo

import (
	"errors"
	"io/fs"
)

// On other systems git looks at every file, as it alone knows what its index holds for one there.

func list(string, map[string]fs.FileMode) error { return errors.ErrUnsupported }

func (*index) isUntouched(int) bool { return false }
