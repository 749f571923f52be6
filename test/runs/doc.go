// Package runs tests `regate run` from outside, with the real bubblewrap and git.
package runs
