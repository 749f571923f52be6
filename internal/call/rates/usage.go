package rates

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/storage/store"
)

// Counter is one that has counted a call.
type Counter struct {
	// Key is what a slot calls it.
	Key string
	// Name is the one that its policies give it, or its policy's id.
	Name string
	// Shares has its value for each of keyBy.
	Shares map[string]string
	Calls  int64
	// Observes means that it counts for a policy which only observes.
	Observes bool
}

var callsSince = store.Query[Counter]{
	SQL:     "SELECT counter, count(*) FROM rate_slots WHERE company = $1 AND taken_at > $2 GROUP BY counter",
	Columns: func(c *Counter) []any { return []any{&c.Key, &c.Calls} },
}

// InWindow returns, by name, the counters that have a call in a window which ends now.
func InWindow(ctx context.Context, from store.Reader, company string, seconds int) (map[string][]Counter, error) {
	byName := map[string][]Counter{}
	for counter, err := range callsSince.Each(ctx, from, company, time.Now().UnixMilli()-int64(seconds)*1000) {
		if err != nil {
			return nil, err
		}
		if counter.readKey() {
			byName[counter.Name] = append(byName[counter.Name], counter)
		}
	}
	return byName, nil
}

// readKey takes a key apart as rules.rego put it together. It is false for a trust rule's, which has another form.
func (c *Counter) readKey() bool {
	var parts [2]jsontext.Value
	var shares []string
	key, observes := strings.CutPrefix(c.Key, "observed ")
	if json.Unmarshal([]byte(key), &parts) != nil ||
		json.Unmarshal(parts[0], &c.Name) != nil || json.Unmarshal(parts[1], &shares) != nil {
		return false
	}
	c.Shares, c.Observes = map[string]string{}, observes
	for _, share := range shares {
		kind, value, _ := strings.Cut(share, " ")
		c.Shares[kind] = value
	}
	return true
}
