package harness

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// Object is a JSON object to send.
type Object = map[string]any

// JSON is a value that was received. Numbers keep their digits.
type JSON struct{ Value any }

// Parse gives null for anything that is not JSON.
func Parse(data []byte) (parsed JSON) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&parsed.Value)
	return parsed
}

// At follows a path such as "result.content.0.text". The empty path is the value itself.
func (j JSON) At(path string) JSON {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		list, _ := j.Value.([]any)
		object, _ := j.Value.(map[string]any)
		j.Value = object[step]
		if index, err := strconv.Atoi(step); err == nil && index < len(list) {
			j.Value = list[index]
		}
	}
	return j
}

// Str is a string as it is, nothing for null, and anything else as JSON.
func (j JSON) Str(path string) string { return string(Encode(j.At(path).Value)) }

// Int is 0 for anything but a whole number.
func (j JSON) Int(path string) int {
	number, _ := strconv.Atoi(j.Str(path))
	return number
}

// Bool is false for anything but true.
func (j JSON) Bool(path string) bool { return j.At(path).Value == true }

// List is the elements of an array.
func (j JSON) List(path string) (items []JSON) {
	list, _ := j.At(path).Value.([]any)
	for _, item := range list {
		items = append(items, JSON{item})
	}
	return items
}

// Strings is the elements of an array, each as Str gives it.
func (j JSON) Strings(path string) []string { return j.Each(path, "") }

// Each is one field of every element of an array.
func (j JSON) Each(path, field string) (values []string) {
	for _, item := range j.List(path) {
		values = append(values, item.Str(field))
	}
	return values
}

func (j JSON) String() string { return j.Str("") }
