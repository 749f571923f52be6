//go:build cluster

package cluster

import (
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	h "github.com/regate/regate/test/harness"
)

var (
	faultCount = flag.Int("faults", 10, "how many faults to inject")
	faultSeed  = flag.Uint64("seed", 1, "chooses the faults, their victims and their moments")
)

// smallDisk needs the right to mount, which `make test-cluster` gets from a namespace of its own.
func smallDisk(t *testing.T) string {
	dir := h.Dir(t)
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=512m,mode=0700"); err != nil {
		t.Fatalf("mount a small disk: %v; run this test with `make test-cluster`", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

// fill leaves no room on a disk while something is done. It also takes the room that others free meanwhile.
func fill(t *testing.T, disk string, meanwhile func()) {
	filler, err := os.Create(filepath.Join(disk, "filler"))
	h.Check(t, err)
	block := make([]byte, 1<<20)
	takeAll := func() (err error) {
		for err == nil {
			_, err = filler.Write(block)
		}
		return err
	}
	h.Equal(t, "the disk is full", errors.Is(takeAll(), syscall.ENOSPC), true)
	go func() {
		for errors.Is(takeAll(), syscall.ENOSPC) { // until the file is closed
			time.Sleep(5 * time.Millisecond)
		}
	}()
	meanwhile()
	h.Check(t, errors.Join(filler.Close(), os.Remove(filler.Name())))
}

func TestNoPromiseBreaksThroughFaults(t *testing.T) {
	t.Parallel()
	databaseDisk, dataDisk := smallDisk(t), smallDisk(t)
	w := newWorld(t, h.StartPostgresIn(t, databaseDisk), dataDisk, nil)
	l, random := w.startLoad(*faultSeed, 50*time.Millisecond), rand.New(rand.NewPCG(*faultSeed, 0))
	linger := func() { time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond) }
	untilACallFails := func() {
		before := l.refused.Load()
		h.Eventually(t, "a call fails", func() bool { return l.refused.Load() > before })
		linger()
	}
	faults := []struct {
		name   string
		inject func(victim int)
	}{
		{"kill -9 of a replica", func(victim int) {
			w.replicas[victim].Kill()
			untilACallFails()
			w.replicas[victim].Restart()
		}},
		{"kill -9 of CodeGraph", func(victim int) {
			running := w.replicas[victim].CodeGraphs()
			h.Equal(t, "CodeGraph runs", len(running) > 0, true)
			for _, process := range running {
				_ = syscall.Kill(process.PID, syscall.SIGKILL) // it may have ended with its parent
			}
		}},
		{"kill -9 of the upstream", func(int) {
			w.witness.Kill()
			untilACallFails()
			w.witness.start()
		}},
		{"a crash of the database", func(int) {
			w.postgres.Crash()
			untilACallFails()
			w.postgres.Start()
		}},
		{"dropped connections", func(victim int) { w.cables[victim].drop() }},
		{"lost answers of the database", func(victim int) {
			link := w.cables[victim]
			for range 10 { // some of them are a commit's
				before := link.lost.Load()
				link.deaf.Store(true)
				h.Eventually(t, "an answer is lost", func() bool { return link.lost.Load() > before })
				link.deaf.Store(false)
				time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			}
		}},
		{"the database's disk full", func(int) {
			fill(t, databaseDisk, untilACallFails)
			w.postgres.Crash() // without room for its log, PostgreSQL may have given up
			w.postgres.Start()
		}},
		{"the replicas' disk full", func(int) { fill(t, dataDisk, untilACallFails) }},
	}
	l.awaitService("the start")
	injected := map[string]int{}
	for done := 0; done < *faultCount && !t.Failed(); done++ {
		if done%len(faults) == 0 { // each kind comes once in each round
			random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		fault := faults[done%len(faults)]
		linger()
		t.Logf("fault %d: %s", done+1, fault.name)
		fault.inject(random.IntN(2))
		injected[fault.name]++
		l.awaitService(fault.name)
	}
	l.check()
	t.Logf("seed %d: %v", *faultSeed, injected)
}
