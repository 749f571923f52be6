package main

import (
	"crypto/tls"
	"net"

	"github.com/regate/regate/internal/config"
)

// tlsOf is nil for a service that speaks plain HTTP.
func tlsOf(config.Config) (*tls.Config, error) { return nil, nil }

// urlOf is where commands on this host find the service.
func urlOf(address net.TCPAddr, _ config.Config) string {
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
