package gitrepo

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// list notes the type of each entry of a directory: regular, a directory or else irregular. os.ReadDir allocates for each.
func list(dir string, types map[string]fs.FileMode) error {
	const lengthAt, typeAt, nameAt = 16, 18, 19 // in a record of getdents64(2)
	fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	var buffer [16 << 10]byte
	for {
		size, err := syscall.ReadDirent(fd, buffer[:])
		if size <= 0 {
			return err
		}
		records := string(buffer[:size])
		for at := 0; at < size; at += int(binary.NativeEndian.Uint16(buffer[at+lengthAt:])) {
			switch name, _, _ := strings.Cut(records[at+nameAt:], "\x00"); {
			case name == "." || name == "..":
			case records[at+typeAt] == syscall.DT_UNKNOWN:
				return errors.ErrUnsupported
			case records[at+typeAt] == syscall.DT_REG:
				types[name] = 0
			case records[at+typeAt] == syscall.DT_DIR:
				types[name] = fs.ModeDir
			default:
				types[name] = fs.ModeIrregular
			}
		}
	}
}

// isUntouched reports whether a file is as git last saw it. It is at least as strict as git.
func (x *index) isUntouched(i int) bool {
	const typeAndExecutable = syscall.S_IFMT | syscall.S_IXUSR
	var now syscall.Stat_t
	e := x.entries[i]
	// A file that is as new as the index may have been written again within the same tick.
	return syscall.Lstat(x.root+"/"+x.paths[i], &now) == nil && e.time(mtimeAt) < x.info.ModTime().UnixNano() &&
		now.Mtim.Nano() == e.time(mtimeAt) && now.Ctim.Nano() == e.time(ctimeAt) &&
		uint32(now.Ino) == e.field(inodeAt) && now.Size == int64(e.field(sizeAt)) &&
		(e.mode() == filemode.Symlink || now.Mode&typeAndExecutable == e.field(modeAt)&typeAndExecutable)
}
