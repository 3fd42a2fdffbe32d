package gitrepo

import (
	"syscall"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const knowsIndexTimes = true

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
