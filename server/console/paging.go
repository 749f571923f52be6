package console

import (
	"slices"
	"strconv"
	"strings"
)

// paged is the part of a list that a page shows.
type paged[T any] struct {
	Items              []T
	First, Last, Total int
	Previous, Next     string
}

// pageOf takes the page's number from a parameter. One past the end is the last.
func pageOf[T any](v *visit, parameter string, all []T, size int) paged[T] {
	number, _ := strconv.Atoi(v.Get(parameter))
	number = max(1, min(number, (len(all)+size-1)/size))
	page := paged[T]{First: (number-1)*size + 1, Last: min(number*size, len(all)), Total: len(all)}
	page.Items = all[page.First-1 : page.Last]
	if number > 1 {
		page.Previous = v.With(parameter, strconv.Itoa(number-1))
	}
	if page.Last < page.Total {
		page.Next = v.With(parameter, strconv.Itoa(number+1))
	}
	return page
}

func atMost[T any](count int, all []T) []T { return all[:min(len(all), count)] }

// matching keeps the items whose name holds a text, in any case. It reuses the slice.
func matching[T any](all []T, text string, name func(T) string) []T {
	text = strings.ToLower(text)
	return slices.DeleteFunc(all, func(item T) bool { return !strings.Contains(strings.ToLower(name(item)), text) })
}

func itself(name string) string { return name }
