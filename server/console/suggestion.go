package console

import (
	"cmp"
	"time"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
)

var suggestionActions = actions{"apply": change(administer, narrow, "")}

// usage ends when the page was drawn, so that a later call adds nothing unread.
func (v *visit) usage(until time.Time) (review.Usage, error) {
	form := &formReader{visit: v}
	request := admin.UsageRequest{AgentID: v.Get("agent"), Since: form.time("since"), Until: until}
	usage, err := v.Previews.Usage(v.ctx, v.in, request)
	return usage, cmp.Or(form.err, err)
}

func narrow(v *visit) error {
	form := &formReader{visit: v}
	usage, err := v.usage(form.time("drawn"))
	if err := cmp.Or(form.err, err); err != nil {
		return err
	}
	suggestion, err := v.Rules.Narrow(v.ctx, v.in, usage)
	if err != nil {
		return err
	}
	v.say(good, "The profile %q now limits %s to what it used.", suggestion.ProfileKey, suggestion.AgentID)
	v.goTo("profiles")
	return nil
}

func showSuggestion(v *visit) (any, error) {
	data := struct {
		*review.Suggestion
		Uses  paged[review.Use]
		Drawn string
	}{}
	if v.Get("agent") == "" {
		return data, nil
	}
	now := time.Now().UTC()
	usage, err := v.usage(now)
	if err == nil {
		data.Suggestion, err = review.Suggest(v.ctx, v.in.Company, usage)
	}
	if err != nil {
		v.fail(err)
		data.Suggestion = nil
		return data, nil
	}
	data.Uses, data.Drawn = pageOf(v, "page", data.Used, 50), now.Format(time.RFC3339Nano)
	return data, nil
}
