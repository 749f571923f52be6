package console

import (
	"cmp"
	"strconv"
)

const shownRuns = 25

type runRow struct{ First, Last moment }

func showRuns(v *visit) (any, error) {
	var data struct {
		Runs  []runRow
		Older string
	}
	form := &formReader{visit: v}
	page, err := v.Log.Runs(v.ctx, v.Company, v.Get("agent"), int64(form.count("before")), shownRuns)
	for _, run := range page.Runs {
		data.Runs = append(data.Runs, runRow{momentOf(eventOf(run.First)), momentOf(eventOf(run.Last))})
	}
	if page.Next > 0 {
		data.Older = v.With("before", strconv.FormatInt(page.Next, 10))
	}
	return data, cmp.Or(form.err, err)
}
