package server

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

func (s *server) signOnRoutes() []Route { return nil }

// publishSignOn adds the sign-on routes that need no token.
func (s *server) publishSignOn(*echo.Echo) {}

// challenge is the WWW-Authenticate header of a refusal for want of a token.
func (s *server) challenge(*http.Request) string { return `Bearer realm="regate"` }
