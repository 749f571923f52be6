// Package cluster tests replicas on PostgreSQL. Its tests have the build tag cluster; `make test-cluster` runs them.
package cluster
