package strict

import "github.com/go-json-experiment/json"

// JSONIgnoringUnknown is JSON for a standard that has receivers ignore the keys that they do not know.
func JSONIgnoringUnknown(data []byte, out any) error { return describe(json.Unmarshal(data, out)) }
