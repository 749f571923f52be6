package server

func (s *server) standardRoutes() []Route { return nil }
