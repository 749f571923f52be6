package main

import (
	"log"
	"net"
	"net/http"
	"time"

	"github.com/regate/regate/server"
)

// newHTTP returns the server, and the listener that it must serve.
func newHTTP(options server.Options, listener net.Listener) (*http.Server, net.Listener) {
	return &http.Server{
		Handler: server.New(options), ErrorLog: log.New(options.Logger, "", 0),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
	}, listener
}
