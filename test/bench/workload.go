package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	h "github.com/regate/regate/test/harness"
)

var _ = add("workload", workload)

// The variable that lists the regate programs to compare, separated as in PATH.
const programsVariable = "BENCH_BINARIES"

// workload times what users run on each database, with this checkout's regate or several side by side.
// It has no target. The processor time is regate's own, without PostgreSQL's.
func workload(r *run) {
	const rounds = 5
	programs := filepath.SplitList(cmp.Or(os.Getenv(programsVariable), h.Binary(r)))
	settings, env := usualSetup(r)
	postgres := h.StartPostgres(r)
	var services []*h.Service
	var names []string
	for _, program := range programs {
		services = append(services, h.StartProgram(r, program, settings, env),
			h.StartProgram(r, program, settings, append(postgres.NewInstallation(), env)...))
		names = append(names, program+" on SQLite", program+" on PostgreSQL")
	}
	for _, size := range resultSizes {
		e := newEcho(plainText(size), true)
		upstream := e.overHTTPS(r)
		var sides []step
		costs := make([]cost, len(services))
		for i, s := range services {
			company := fmt.Sprint("size-", size)
			posts := postsOf(setUpCompany(s, company, e, upstream))
			if breakSchema(s, company).Status == http.StatusOK {
				r.Logf("%s checks no schema, so it does less for each call", names[i])
			}
			warmUntilSteady(new(cost).step(r, s.PID(), posts))
			sides = append(sides, costs[i].step(r, s.PID(), posts))
		}
		for i, each := range interleave(rounds, sides...) {
			r.Logf("%5d B, %d callers: %v; the slowest 1%% take %v or more; CPU for each call %v; %s",
				size, callers, rateOf(each), costs[i].slowest(), costs[i].cpuPerCall(), names[i])
		}
	}
}

// cost is what a service's calls took, over all rounds.
type cost struct {
	times []time.Duration
	cpu   time.Duration
}

// step is a crowd's, which also adds to the cost.
func (c *cost) step(r *run, pid int, posts []post) step {
	return func(int) time.Duration {
		before := cpuTime(r, pid)
		each, times := burst(r, posts)
		c.cpu += cpuTime(r, pid) - before
		c.times = append(c.times, times...)
		return each
	}
}

func (c *cost) slowest() time.Duration {
	slices.Sort(c.times)
	return c.times[len(c.times)*99/100].Round(10 * time.Microsecond)
}

func (c *cost) cpuPerCall() time.Duration {
	return (c.cpu / time.Duration(len(c.times))).Round(time.Microsecond)
}

// cpuTime is what a process has used so far, as Linux reports it.
func cpuTime(r *run, pid int) (total time.Duration) {
	// The ticks in user mode and in the kernel are these two fields, counted from the end of the program's name.
	const user, kernel, tick = 11, 12, 10 * time.Millisecond
	stat := h.Read(r, "/proc", strconv.Itoa(pid), "stat")
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	for _, field := range []string{fields[user], fields[kernel]} {
		ticks, err := strconv.Atoi(field)
		h.Check(r, err)
		total += time.Duration(ticks) * tick
	}
	return total
}
