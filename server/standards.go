package server

import (
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (s *server) standardRoutes() []Route {
	return []Route{
		on(get, "/metrics", operate, s.metrics),
	}
}

func (s *server) metrics(r *request) (any, error) {
	promhttp.HandlerFor(s.Gateway.Metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(r.Response(), r.Request())
	return written{}, nil
}
