package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"
	"syscall"
)

// landFiles writes the changes into the checkout, each whole or not at all.
func (r *returner) landFiles(ctx context.Context) error {
	if len(r.now) == 0 {
		return nil
	}
	root, err := os.OpenRoot(r.checkout)
	if err != nil {
		return err
	}
	defer root.Close()
	// Another agent's work may be coming back to the same files.
	top, err := root.Open(".")
	if err != nil {
		return err
	}
	defer top.Close()
	_ = syscall.Flock(int(top.Fd()), syscall.LOCK_EX) // not every file system has it

	for _, name := range r.deletions() { // early, because a file that stays holds back the one that it was moved to
		if conflict, _, _ := r.inspect(root, name); conflict != "" && r.HeldBack[name] == "" { // land reports a failure
			r.HeldBack[name] = conflict
		}
	}
	for _, names := range r.stages() {
		if err := r.holdWholeMoves(ctx); err != nil {
			return err
		}
		if err := r.landAll(root, names); err != nil {
			return err
		}
	}
	return nil
}

// stages puts each deletion last, when it is known whether a moved file has arrived, unless it makes room for a file.
// Some file systems ignore case.
func (r *returner) stages() [][]string {
	writes, written := r.writes(), map[string]bool{}
	for _, name := range writes {
		written[strings.ToLower(name)] = true
	}
	needed := withFolders(maps.Keys(written))
	var first, last []string
	for _, name := range r.deletions() {
		if lower := strings.ToLower(name); needed[lower] || isAtOrBelow(lower, written) {
			first = append(first, name)
		} else {
			last = append(last, name)
		}
	}
	return [][]string{first, writes, last}
}

func (r *returner) landAll(root *os.Root, names []string) error {
	for _, name := range names {
		if r.HeldBack[name] != "" {
			continue
		}
		switch conflict, err := r.land(root, name); {
		case errors.Is(err, fs.ErrPermission):
			r.HeldBack[name] = "you may not write it in the checkout"
		case err != nil:
			return fmt.Errorf("write %s: %w", name, err)
		case conflict != "":
			r.HeldBack[name] = conflict
		default:
			r.landed[name] = true
		}
	}
	return nil
}

// present is what the checkout has at a path.
type present struct {
	content
	info fs.FileInfo
}

func (r *returner) inspect(root *os.Root, name string) (conflict string, found present, err error) {
	if !leadsStraight(root, path.Dir(name)) {
		return "a folder above it is a link or a file in the checkout", found, nil
	}
	found.content, found.info, err = contentIn(root, name)
	if err == nil && found.content != r.now[name] && found.content != r.manifest.contentAt(name) {
		conflict = "it also changed in the checkout during the run"
	}
	return conflict, found, err
}

func (r *returner) land(root *os.Root, name string) (conflict string, err error) {
	conflict, found, err := r.inspect(root, name)
	switch wanted := r.now[name]; {
	case err != nil || conflict != "" || found.content == wanted:
		return conflict, err
	case wanted.Kind == "":
		return "", r.delete(root, name)
	default:
		return "", r.replace(root, name, wanted.Kind, found.info)
	}
}

// leadsStraight is false for a path through a link, even one that stays in the checkout: the rules judged its name.
func leadsStraight(root *os.Root, folder string) bool {
	for ; folder != "."; folder = path.Dir(folder) {
		if info, err := root.Lstat(folder); err == nil && !info.IsDir() {
			return false
		}
	}
	return true
}

func contentIn(root *os.Root, name string) (content, fs.FileInfo, error) {
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return content{}, nil, nil
	case err != nil:
		return content{}, nil, err
	case kindOf(info.Mode()) == other:
		return content{Kind: other}, info, nil
	}
	found, err := contentFrom(info.Mode(), func() (io.ReadCloser, error) {
		if kindOf(info.Mode()) != link {
			return root.Open(name)
		}
		target, err := root.Readlink(name)
		return io.NopCloser(strings.NewReader(target)), err
	})
	return found, info, err
}

// delete also removes the folders that are now empty, and that the run removed.
func (r *returner) delete(root *os.Root, name string) error {
	if err := root.Remove(name); err != nil {
		return err
	}
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if info, err := os.Lstat(r.path("files", folder)); err == nil && info.IsDir() || root.Remove(folder) != nil {
			break
		}
	}
	return nil
}

func (r *returner) replace(root *os.Root, name string, kind kind, before fs.FileInfo) error {
	if err := makeFolders(root, path.Dir(name)); err != nil {
		return err
	}
	staged := path.Join(path.Dir(name), ".regate-"+rand.Text())
	defer func() { _ = root.Remove(staged) }()
	if err := r.stage(root, staged, name, kind, before); err != nil {
		return err
	}
	keepOwner(root, staged, before)
	return root.Rename(staged, name)
}

func (r *returner) stage(root *os.Root, staged, name string, kind kind, before fs.FileInfo) error {
	if kind == link {
		target, err := os.Readlink(r.path("files", name))
		return errors.Join(err, root.Symlink(target, staged))
	}
	source, err := os.Open(r.path("files", name))
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := root.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, kind.permissions())
	if err != nil {
		return err
	}
	if before != nil && before.Mode().IsRegular() {
		err = file.Chmod(withKind(before.Mode().Perm(), kind))
	}
	_, copyErr := io.Copy(file, source)
	return errors.Join(err, copyErr, file.Sync(), file.Close())
}

// withKind keeps a file's permissions. Whoever may read it may run it, if the run made it a program.
func withKind(permissions fs.FileMode, kind kind) fs.FileMode {
	switch {
	case kindOf(permissions) == kind:
		return permissions
	case kind == executable:
		return permissions | permissions&0o444>>2
	}
	return permissions &^ 0o111
}

func makeFolders(root *os.Root, folder string) error {
	if _, err := root.Lstat(folder); err == nil {
		return nil
	}
	if err := errors.Join(makeFolders(root, path.Dir(folder)), root.Mkdir(folder, 0o777)); err != nil {
		return err
	}
	keepOwner(root, folder, nil)
	return nil
}

// keepOwner gives a file the owner that it had, or else its folder's. That matters for root in another's checkout.
func keepOwner(root *os.Root, name string, before fs.FileInfo) {
	if before == nil {
		before, _ = root.Lstat(path.Dir(name))
	}
	if before != nil && os.Geteuid() == 0 {
		owner, _ := before.Sys().(*syscall.Stat_t)
		_ = root.Lchown(name, int(owner.Uid), int(owner.Gid)) // a file system may have no owners
	}
}
