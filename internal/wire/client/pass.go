package client

import (
	"cmp"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/wire/refusal"
)

// SessionHeader is where Paperclip's agents send their token.
const SessionHeader = "X-Paperclip-Tool-Gateway-Token"

// Pass hands another program's request to the service, as this client's own.
func (c *Client) Pass(w http.ResponseWriter, r *http.Request) {
	service, _ := url.Parse(c.URL) // a request has gone there before
	proxy := httputil.ReverseProxy{
		Transport: cmp.Or(c.pinned, transport).Transport, FlushInterval: -1,
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(service)
			request.Out.Header.Del(SessionHeader)
			request.Out.Header.Set("Authorization", "Bearer "+c.Token)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			writeRefusal(w, http.StatusBadGateway, refusal.Unavailable, "regate's service does not answer")
		},
	}
	proxy.ServeHTTP(w, r)
}

// Refuse answers as the service would a request that is not allowed.
func Refuse(w http.ResponseWriter, message string) {
	writeRefusal(w, http.StatusForbidden, refusal.Forbidden, message)
}

func writeRefusal(w http.ResponseWriter, status int, code refusal.Code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, Refusal{Code: code, Message: message}) // the caller may have gone
}
