package console

import (
	"time"

	"github.com/regate/regate/internal/storage/audit"
)

// A screen that reads each record's body starts with so many, and reads more only when it is asked to.
const latestEvents = 1000

// Stretches are the parts of the log that such a screen offers.
func (*visit) Stretches() []option {
	return []option{{"", "Last " + count(latestEvents) + " events"}, {"24h", "Day"}, {"168h", "Week"}, {"all", "All"}}
}

func (v *visit) stretch() (audit.Filter, error) {
	filter := audit.Filter{CompanyID: v.Company}
	switch chosen := v.Get("within"); chosen {
	case "":
		return v.Log.Latest(v.ctx, v.Company, latestEvents)
	case "all":
		return filter, nil
	default:
		length, err := time.ParseDuration(chosen)
		if err != nil || length <= 0 {
			return filter, invalid(`within must be "all", or a length of time such as 24h`)
		}
		filter.Since = time.Now().Add(-length)
		return filter, nil
	}
}
