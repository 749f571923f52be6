// Package conformance has outside judges test the built binary: the official MCP conformance suite,
// and a validator of OpenAPI documents. `make conformance` runs it.
package conformance
