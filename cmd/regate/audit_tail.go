package main

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/server"
)

const followEvery = 500 * time.Millisecond

func (a *app) tail() *cobra.Command {
	var (
		filter eventFilter
		action string
		count  int
		follow bool
	)
	c := a.inCompany("tail", "Show the latest events, oldest first",
		"regate audit tail --company acme --agent ada --follow",
		func(ctx context.Context, s session, _ []string) error {
			if count < 1 {
				return fmt.Errorf("--limit is %d; use 1 or more", count)
			}
			route := filter.query(auditRoute, s.company, "action", action)
			events, err := latestEvents(ctx, s, route, count)
			if err != nil {
				return err
			}
			if follow {
				return followEvents(ctx, s, route, events)
			}
			return a.show(events, func() {
				table(events, "No event matches.", "TIME\tID\tACTION\tAGENT\tTOOL\tRESULT", eventRow)
			})
		})
	c.Flags().StringVar(&action, "action", "", "only this action's, such as "+audit.CallDenied)
	c.Flags().IntVarP(&count, "limit", "n", 20, "how many events to show")
	c.Flags().BoolVarP(&follow, "follow", "f", false, "go on showing new events; with --json, one a line")
	return filter.addTo(c)
}

// latestEvents pages back through a route that has a query, and answers oldest first.
func latestEvents(ctx context.Context, s session, route string, most int) ([]audit.Element, error) {
	var events []audit.Element
	before := ""
	for len(events) < most {
		var page []audit.Element
		limit := min(most-len(events), server.LargestPage)
		if err := s.Get(ctx, route+before+"&limit="+strconv.Itoa(limit), &page); err != nil {
			return nil, err
		}
		events = append(events, page...)
		if len(page) < limit {
			break
		}
		before = "&before=" + url.QueryEscape(page[len(page)-1].ID)
	}
	slices.Reverse(events)
	return events, nil
}

// followEvents prints events, and then those that come after them, until ctx ends.
func followEvents(ctx context.Context, s session, route string, events []audit.Element) (err error) {
	after := ""
	for {
		for _, event := range events {
			after = "&after=" + url.QueryEscape(event.ID)
			if s.json {
				line, _ := json.Marshal(event) // it was decoded from JSON
				fmt.Println(admin.VisibleJSON(line))
			} else {
				fmt.Println(joinCells(eventRow(event), "  "))
			}
		}
		time.Sleep(followEvery)
		events, err = latestEvents(ctx, s, route+after, math.MaxInt)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// eventSummary is the details that a line has room for.
type eventSummary struct {
	ReasonCode  string   `json:"reasonCode"`
	Message     string   `json:"message"`
	Outcome     string   `json:"outcome"`
	ErrorCode   string   `json:"errorCode"`
	By          string   `json:"by"`
	ProjectKey  string   `json:"projectKey"`
	Commit      string   `json:"commit"`
	FilesServed []string `json:"filesServed"`
}

func summarize(event audit.Element) (details eventSummary, result string) {
	_ = json.Unmarshal(event.Details, &details) // --json shows whatever does not fit
	switch {
	case details.By != "":
		return details, "by " + details.By
	case event.Action == audit.CallAllowed:
		return details, strings.TrimSpace(details.Outcome + " " + details.ErrorCode)
	}
	return details, details.ReasonCode
}

func eventRow(event audit.Element) []any {
	_, result := summarize(event)
	return []any{event.CreatedAt, event.ID, event.Action, event.AgentID, event.Tool, result}
}
