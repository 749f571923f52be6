package gateway

import "github.com/go-json-experiment/json"

// CompanyID is the company in which the call was decided.
func (d *Decision) CompanyID() string { return d.tenant.ID }

// TouchedPatterns are those of the policies' paths that the call was found to touch.
func (d *Decision) TouchedPatterns() []string { return d.facts.Input.TouchedPatterns }

// RefusedPaths has the reason for each path that a run's return is refused for.
func (d *Decision) RefusedPaths() (map[string]string, error) {
	var steps []struct {
		Path    string `json:"path"`
		Message string `json:"message"`
	}
	err := json.Unmarshal(d.verdict.Trace, &steps)
	refused := map[string]string{}
	for _, step := range steps {
		if step.Path != "" && refused[step.Path] == "" {
			refused[step.Path] = step.Message
		}
	}
	return refused, err
}
