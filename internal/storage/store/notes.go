package store

// Notes keep what has been read of one company's rows, for as long as nobody else writes those.
// Whoever writes a row amends its note. A nil Notes keeps nothing.
type Notes map[any]any

// Note returns the map that is kept under a key, which is empty at first.
func Note[Map ~map[Key]Value, Key comparable, Value any](notes Notes, key any) Map {
	note, found := notes[key].(Map)
	if !found {
		note = Map{}
		if notes != nil {
			notes[key] = note
		}
	}
	return note
}
