package server

// bridgeRoutes are those that exist for the Paperclip plugin.
func (s *server) bridgeRoutes() []Route {
	return []Route{on(post, company+"/processes/stop", administer, s.stopProcesses)}
}

func (s *server) stopProcesses(r *request) (any, error) {
	stopped, err := s.Admin.StopProcesses(r.caller, r.company)
	return map[string]int{"stopped": stopped}, err
}
