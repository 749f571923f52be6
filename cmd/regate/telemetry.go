package main

import (
	"context"

	"github.com/regate/regate/server"
)

// observe starts the metrics and the traces. stop sends what is left.
func observe(_ context.Context, _ *server.Options) (stop func(), err error) { return func() {}, nil }
