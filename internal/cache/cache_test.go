package cache

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func TestTrimDropsWhatWasUsedLongestAgo(t *testing.T) {
	store := NewStore(t.TempDir(), 2500)
	for i, key := range []string{"oldest", "older", "newest"} {
		store.Add(key, bytes.Repeat([]byte(key[:1]), 1000))
		if err := os.Chtimes(store.variants(key)[0].name, time.Time{}, time.Unix(int64(1000+i), 0)); err != nil {
			t.Fatal(err)
		}
	}
	has := func(key string) bool { return store.Find(key, func([]byte) bool { return true }) }
	has("oldest") // using it makes it recent
	store.Trim()
	if !has("oldest") || has("older") || !has("newest") {
		t.Errorf("kept: oldest %t, older %t, newest %t", has("oldest"), has("older"), has("newest"))
	}
}

func TestAKeyKeepsFewValues(t *testing.T) {
	store := NewStore(t.TempDir(), MaxSize)
	for i := range 3 * maxVariants {
		store.Add("key", []byte{byte(i)})
	}
	if kept := len(store.variants("key")); kept != maxVariants {
		t.Errorf("%d values kept, want %d", kept, maxVariants)
	}
}

func TestEntriesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "render")
	store := NewStore(dir, MaxSize)
	store.Add("key", []byte("value"))
	for _, name := range []string{dir, store.variants("key")[0].name} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is open to others: %v", name, err)
		}
	}
}
