package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// moment is a flag that takes a time, a date, or how long ago.
type moment struct{ time.Time }

func (m *moment) Set(text string) error {
	if ago, ok := parseAge(text); ok {
		m.Time = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			m.Time = at
			return nil
		}
	}
	return errors.New("use a time such as 2030-01-31T09:00:00Z, a date, or an age such as 2h or 7d")
}

// parseAge takes Go's durations, and whole days.
func parseAge(text string) (time.Duration, bool) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil
}

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.UTC().Format(time.RFC3339Nano)
}

func (*moment) Type() string { return "time" }
