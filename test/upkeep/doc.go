// Package upkeep tests what works on the stored data itself, and the deployment files.
// Its tests on PostgreSQL have the build tag cluster; `make test-cluster` runs them.
package upkeep
