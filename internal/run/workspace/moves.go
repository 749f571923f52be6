package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
)

// move is a file that the run renamed, as git would say: it may have been edited too.
type move struct{ from, to string }

var listMoves = []string{"--find-renames", "-l0", "--diff-filter=R", "--name-status", "-z"}

// holdWholeMoves holds back the other half of each move of which one half is held back.
func (r *returner) holdWholeMoves(ctx context.Context) (err error) {
	if len(r.HeldBack) == 0 {
		return nil
	}
	if !r.knowsMoves {
		if r.moves, err = r.findMoves(ctx); err != nil {
			return err
		}
		r.knowsMoves = true
	}
	for held := 0; held < len(r.HeldBack); { // a file may have been moved twice
		held = len(r.HeldBack)
		for _, m := range r.moves {
			switch keepsOld, holdsNew := r.HeldBack[m.from] != "", r.HeldBack[m.to] != ""; {
			case holdsNew && !keepsOld && !r.landed[m.from]:
				r.HeldBack[m.from] = fmt.Sprintf("the run moved it to %s, which is held back", m.to)
			case keepsOld && !holdsNew && !r.landed[m.to]:
				r.HeldBack[m.to] = fmt.Sprintf("the run moved it here from %s, which is held back", m.from)
			}
		}
	}
	return nil
}

func (r *returner) findMoves(ctx context.Context) ([]move, error) {
	moves, err := r.movesOfFiles(ctx)
	if err != nil {
		return nil, err
	}
	for _, l := range r.lines {
		previous := r.run.Base
		for _, c := range l.commits {
			if slices.ContainsFunc(c.edits, func(e edit) bool { return e.kind == none }) {
				args := slices.Concat([]string{"diff-tree", "-r"}, listMoves, []string{previous, c.id})
				listed, err := r.baseGit().run(ctx, nil, args...)
				if err != nil {
					return nil, err
				}
				moves = append(moves, movesIn(listed)...)
			}
			previous = c.id
		}
	}
	return moves, nil
}

// movesOfFiles shows git each written file as a new one, so that it finds a move onto another file too.
func (r *returner) movesOfFiles(ctx context.Context) ([]move, error) {
	deleted, written := strings.Join(r.deletions(), "\x00"), strings.Join(r.writes(), "\x00")
	if deleted == "" || written == "" || r.manifest.Boot != bootID() { // then all is held back anyway
		return nil, nil
	}
	base := r.baseGit().with("GIT_INDEX_FILE=" + r.path("index"))
	defer os.Remove(r.path("index"))
	var failure error
	step := func(input string, args ...string) string {
		output, err := base.run(ctx, strings.NewReader(input), args...)
		failure = cmp.Or(failure, err)
		return output
	}
	step("", "read-tree", r.run.Base)
	step(written, "update-index", "--force-remove", "-z", "--stdin")
	before := step("", "write-tree", "--missing-ok")
	step(deleted, "update-index", "--force-remove", "-z", "--stdin")
	step(written, "update-index", "--add", "--replace", "-z", "--stdin")
	listed := step("", slices.Concat([]string{"diff-index", "--cached"}, listMoves, []string{before})...)
	return movesIn(listed), failure
}

func movesIn(listed string) (moves []move) {
	for entry := range slices.Chunk(fields(listed), 3) { // the similarity, and both paths
		moves = append(moves, move{entry[1], entry[2]})
	}
	return moves
}
