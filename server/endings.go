package server

import "github.com/regate/regate/internal/manage/admin"

// endingRoutes only show what they would end, unless the body confirms it.
func (s *server) endingRoutes() []Route {
	return []Route{
		on(post, companyPath+"/agents/:agentId/remove", administer, taking(s.removeAgent)).
			named("removeAgent", "Show or end all that an agent has"),
		on(post, companyPath+"/offboard", administer, withBody(s.Endings.Offboard)).
			named("offboard", "Show or end a person's tokens, those that they issued, and their agents").
			needs("person"),
		on(post, companyPath+"/purge", operate, withBody(s.Endings.Purge)).
			named("purgeCompany", "Show or delete all of a company but its log"),
	}
}

func (s *server) removeAgent(r *request, body admin.Confirmation) (admin.Ending, error) {
	return s.Endings.RemoveAgent(r.ctx, r.in, r.param("agentId"), body)
}
