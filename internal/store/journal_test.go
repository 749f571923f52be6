package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dataDir string) *DB {
	t.Helper()
	db, err := Open(t.Context(), dataDir, "")
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func writerOf(db *DB) *sqliteWriter { return db.backend.(*sqlite).sqliteWriter }

func add(db *DB, company, body string) error {
	return db.WriteFor([]string{company}, func(tx *Tx) error {
		row, err := tx.Company(company)
		tx.Append([]Record{{Company: company, Seq: row.Seq + 1, Body: body, Hash: row.Head + body}})
		return err
	})
}

// inBurst has the record a in its tables, and the others in its journal alone. No timer moves them.
func inBurst(t *testing.T, bodies ...string) (db *DB, dataDir string) {
	t.Helper()
	dataDir = t.TempDir()
	db = open(t, dataDir)
	w := writerOf(db)
	w.timer.Stop()
	w.timer = time.NewTimer(time.Hour)
	w.lastCommit = time.Now().Add(time.Hour)
	for _, body := range append([]string{"a"}, bodies...) {
		check(t, add(db, "acme", body))
	}
	wantChain(t, db, "a")
	return db, dataDir
}

// crashed copies the folder as a power cut would leave it.
func crashed(t *testing.T, dataDir string) string {
	t.Helper()
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(dataDir)))
	return copied
}

func wantChain(t *testing.T, from Reader, want string) {
	t.Helper()
	bodies, err := Column[string]("SELECT body FROM audit WHERE company = 'acme' ORDER BY seq").All(t.Context(), from)
	check(t, err)
	company, _, err := FindCompany(t.Context(), from, "acme")
	check(t, err)
	if strings.Join(bodies, "") != want || company.Head != want || int(company.Seq) != len(want) {
		t.Fatalf("the tables have %q and %+v, want %q", bodies, company, want)
	}
}

func TestWhatTheJournalTookSurvivesACrashForAServiceAndForAReader(t *testing.T) {
	db, dataDir := inBurst(t, "b", "c")
	wantChain(t, open(t, crashed(t, dataDir)), "abc")

	check(t, db.Settle())
	check(t, add(db, "acme", "d")) // into the other file
	wantChain(t, db, "abc")
	copied := crashed(t, dataDir)
	reader, err := OpenReadOnly(t.Context(), copied, "")
	check(t, err)
	wantChain(t, reader, "abcd")
	check(t, reader.Close())
	wantChain(t, open(t, copied), "abcd") // and not twice

	check(t, db.Settle())
	check(t, add(db, "acme", "e")) // over b, and before what is left of c
	wantChain(t, open(t, crashed(t, dataDir)), "abcde")
}

func TestATornFrameLosesOnlyItself(t *testing.T) {
	_, dataDir := inBurst(t, "b", "c")
	for name, damage := range map[string]func([]byte) []byte{
		"cut off": func(file []byte) []byte { return file[:len(file)-1] },
		"garbled": func(file []byte) []byte { return append(file[:len(file)-1], '!') },
	} {
		t.Run(name, func(t *testing.T) {
			copied := crashed(t, dataDir)
			for _, journal := range journalNames {
				file, err := os.ReadFile(filepath.Join(copied, journal))
				check(t, err)
				if len(file) > 0 {
					check(t, os.WriteFile(filepath.Join(copied, journal), damage(file), 0o600))
				}
			}
			wantChain(t, open(t, copied), "ab")
		})
	}
}

func TestADatabaseNeedsItsWholeJournalOnlyInABurst(t *testing.T) {
	db, dataDir := inBurst(t, "b")
	copyWith := func(change func(path string) error) string {
		copied := crashed(t, dataDir)
		for _, name := range journalNames {
			check(t, change(filepath.Join(copied, name)))
		}
		return copied
	}
	for _, openIt := range []func(context.Context, string, string) (*DB, error){Open, OpenReadOnly} {
		if _, err := openIt(t.Context(), copyWith(os.Remove), ""); !strings.Contains(fmt.Sprint(err), "put back all of regate.db*") {
			t.Errorf("got %v", err)
		}
	}
	wantChain(t, open(t, copyWith(func(path string) error { return os.Truncate(path, 0) })), "a")

	check(t, add(db, "acme", "c"))
	onlyC := encodeFrame(nil, writerOf(db).journal.last, nil)
	wantGap(t, copyWith(func(path string) error { return os.WriteFile(path, onlyC, 0o600) }))

	check(t, errors.Join(db.Settle(), db.Settle())) // the second finds that calls have paused
	wantChain(t, open(t, copyWith(os.Remove)), "abc")
}

func wantGap(t *testing.T, dataDir string) {
	t.Helper()
	for _, openIt := range []func(context.Context, string, string) (*DB, error){OpenReadOnly, Open} {
		if _, err := openIt(t.Context(), dataDir, ""); !errors.Is(err, errGap) {
			t.Errorf("got %v", err)
		}
	}
}

func TestADatabaseThatWasCopiedABurstBeforeItsJournalIsRefused(t *testing.T) {
	db, dataDir := inBurst(t, "b")
	copied := crashed(t, dataDir)
	check(t, db.Write(func(tx *Tx) error { return tx.Exec("UPDATE companies SET epoch = 7") }))
	writerOf(db).lastCommit = time.Now().Add(time.Hour)
	check(t, errors.Join(add(db, "acme", "c"), add(db, "acme", "d")))
	for _, name := range journalNames {
		later, err := os.ReadFile(filepath.Join(dataDir, name))
		check(t, errors.Join(err, os.WriteFile(filepath.Join(copied, name), later, 0o600)))
	}
	wantGap(t, copied)
}

func TestAnotherDatabasesJournalIsIgnored(t *testing.T) {
	_, dataDir := inBurst(t, "b")
	copied := crashed(t, dataDir)
	for _, name := range []string{FileName, FileName + "-wal", FileName + "-shm"} {
		check(t, os.Remove(filepath.Join(copied, name)))
	}
	wantChain(t, open(t, copied), "")
}

func TestAnyOtherTransactionSeesTheBurstAndTheNextCommitSeesIt(t *testing.T) {
	db, _ := inBurst(t, "b")
	refused := errors.New("refused")
	if err := db.Write(func(tx *Tx) error { wantChain(t, tx, "ab"); return refused }); !errors.Is(err, refused) {
		t.Fatal(err)
	}
	wantChain(t, db, "ab")

	db, _ = inBurst(t, "b")
	check(t, db.Write(func(tx *Tx) error { return tx.Exec("UPDATE companies SET epoch = 7") }))
	check(t, db.Write(func(tx *Tx) error {
		company, err := tx.Company("acme")
		if company.Epoch != 7 || company.Head != "ab" {
			t.Errorf("got %+v", company)
		}
		return err
	}))
}

func TestABurstHoldsTheLockAndAReaderWaitsForIt(t *testing.T) {
	db, dataDir := inBurst(t, "b")
	if err := settleAsVisitor(t.Context(), dataDir, frames{}); err == nil {
		t.Error("another connection could write")
	}
	time.AfterFunc(settleEvery, func() { _ = db.Settle() })
	reader, err := OpenReadOnly(t.Context(), dataDir, "")
	check(t, err)
	defer reader.Close()
	wantChain(t, reader, "ab")
}

func TestAJournalThatFailsOrIsDeletedLeavesCommitsToTheTables(t *testing.T) {
	db, dataDir := inBurst(t, "b")
	check(t, writerOf(db).journal.files[0].Close())
	check(t, add(db, "acme", "c"))
	wantChain(t, db, "abc")
	wantChain(t, open(t, crashed(t, dataDir)), "abc")

	db, dataDir = inBurst(t, "b")
	check(t, os.Remove(filepath.Join(dataDir, journalNames[1])))
	check(t, db.Settle())
	for _, body := range []string{"c", "d", "e"} {
		check(t, add(db, "acme", body))
	}
	wantChain(t, db, "abcde")
}

func TestTablesThatFailRefuseEveryCommitAndLoseNoRecord(t *testing.T) {
	db, dataDir := inBurst(t, "b")
	conn := writerOf(db).conn
	check(t, conn.exec("CREATE TEMP TRIGGER full BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'the disk is full'); END", nil))
	check(t, conn.commit())
	for _, err := range []error{db.Settle(), add(db, "acme", "x"), add(db, "beta", "x")} {
		if !strings.Contains(fmt.Sprint(err), "the disk is full") {
			t.Errorf("got %v", err)
		}
	}
	wantChain(t, open(t, crashed(t, dataDir)), "ab")

	check(t, conn.exec("DROP TRIGGER full", nil))
	check(t, add(db, "acme", "c"))
	wantChain(t, db, "abc")
}

func TestACleanStopLeavesTheDatabaseAlone(t *testing.T) {
	db, dataDir := inBurst(t, "b")
	check(t, db.Close())
	if left, _ := filepath.Glob(filepath.Join(dataDir, "*")); !slices.Equal(left, []string{filepath.Join(dataDir, FileName)}) {
		t.Errorf("left %v", left)
	}
	wantChain(t, open(t, dataDir), "ab")
}

func TestAFrameDecodesToWhatWasEncoded(t *testing.T) {
	for seed := range 200 {
		want, got := frames{int32(seed - 100): rapid.SliceOfN(rapid.Make[Record](), 1, 5).Example(seed)}, frames{}
		for number, records := range want {
			got.decode(encodeFrame(nil, number, records))
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
}
