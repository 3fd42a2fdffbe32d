//go:build !linux

package gitrepo

// On other systems git looks at every file, as it alone knows what its index holds for one there.
const knowsIndexTimes = false

func (*index) isUntouched(int) bool { return false }
