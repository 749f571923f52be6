package workspace

import (
	"crypto/sha256"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"

	"github.com/regate/regate/codegraph/checkout"
)

// manifest describes the copy as a run found it.
type manifest struct {
	// Rules is the key of the file rules that chose the files.
	Rules string
	// Boot tells a restart of the host, which may have lost what was not yet on disk.
	Boot  string
	Files map[string]*copied
	// Sealed is the file system's time once the copy was whole. An older stamp that is unchanged proves a file so.
	Sealed int64
}

// copied is one file or link.
type copied struct {
	Content      content
	Source, Copy checkout.Stamp
}

// content is equal for two files that git would call the same. The zero content stands for no file.
type content struct {
	Kind kind
	Sum  [sha256.Size]byte
}

// kind is a file's mode, as git writes it.
type kind string

const (
	plain      kind = "100644"
	executable kind = "100755"
	link       kind = "120000"
	// other is a folder, a device or the like.
	other kind = "other"
)

func kindOf(mode fs.FileMode) kind {
	switch {
	case mode.Type() == fs.ModeSymlink:
		return link
	case !mode.IsRegular():
		return other
	case mode&0o100 != 0:
		return executable
	}
	return plain
}

func (k kind) permissions() fs.FileMode {
	if k == executable {
		return 0o777
	}
	return 0o666
}

func contentFrom(mode fs.FileMode, open func() (io.ReadCloser, error)) (content, error) {
	file, err := open()
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return content{kindOf(mode), [sha256.Size]byte(sum.Sum(nil))}, err
}

func contentOf(entry checkout.Entry) (content, error) {
	return contentFrom(entry.Info.Mode(), entry.Open)
}

// isIntact reports whether a file of the copy is known, without reading it, to be as it was copied.
func (m *manifest) isIntact(entry checkout.Entry) bool {
	known := m.Files[entry.Path]
	return known != nil && known.Copy == checkout.StampNow(entry.Info) && known.Copy.Changed < m.Sealed
}

func (m *manifest) contentAt(name string) content {
	if known := m.Files[name]; known != nil {
		return known.Content
	}
	return content{}
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // a run needs Linux, which has it
	return string(id)
}

// withFolders has some paths, and each folder above one.
func withFolders(paths iter.Seq[string]) map[string]bool {
	all := map[string]bool{}
	for name := range paths {
		for ; name != "." && !all[name]; name = path.Dir(name) {
			all[name] = true
		}
	}
	return all
}
