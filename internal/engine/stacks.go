package engine

import (
	"iter"
	"runtime"
)

// An evaluation needs over 100 KB of stack, which its goroutine then keeps: a thousand open connections
// would hold a thousand. So it borrows a coroutine's, which costs no trip through the scheduler.
type stack struct {
	work   func()
	resume func() (struct{}, bool)
	end    func()
}

var spareStacks = make(chan *stack, 4*runtime.GOMAXPROCS(0))

// onSpareStack calls work, and passes on its panic.
func onSpareStack(work func()) {
	var s *stack
	select {
	case s = <-spareStacks:
	default:
		s = new(stack)
		s.resume, s.end = iter.Pull(func(pause func(struct{}) bool) {
			for more := true; more; more = pause(struct{}{}) {
				s.work()
			}
		})
	}
	s.work = work
	s.resume()
	s.work = nil
	select {
	case spareStacks <- s:
	default:
		s.end()
	}
}
