package codegraph

import (
	"strconv"
	"time"

	"github.com/regate/regate/codegraph/checkout"
)

// State names what a target's checkout holds now, without a look at its files. The name changes with any of them.
// It is "" where no view is level with the checkout.
func (s *Service) State(target *Target) string {
	v, mirror := s.views.find(target)
	if mirror == nil || !v.isReady() { // a first copy would keep the caller waiting
		return ""
	}
	if generation, isLevel := mirror.Check(time.Now()); isLevel {
		return strconv.FormatUint(generation, 10)
	}
	return ""
}

// find makes no view, and no mirror.
func (s *viewStore) find(target *Target) (*view, *checkout.Mirror) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.viewsIn(folderName(target.company))[target.id]; v != nil {
		return v, v.mirror
	}
	return nil, nil
}
