package console

import (
	"cmp"

	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/manage/admin"
)

const shownRequests = 20

var approvalActions = actions{
	"approve": change(approve, approveRequest, ""),
	"reject": change(approve, func(v *visit) error {
		return discard(v.Approvals.Reject(v.ctx, v.Caller, v.Get("id"), v.resolution()))
	}, "Rejected. The call will not run."),
	"extend": change(approve, func(v *visit) error {
		return discard(v.Approvals.Extend(v.ctx, v.Caller, v.Get("id"), v.resolution()))
	}, "The request has one more hour."),
	"promote": change(administer, promote,
		"A trust rule now lets this exact call run without approval. Policies lists it."),
}

func approveRequest(v *visit) error {
	request, err := v.Approvals.Approve(v.ctx, v.Caller, v.Get("id"), v.resolution())
	if err != nil {
		return err
	}
	call := request.AgentID + "'s call of " + request.Tool
	if obstacle := v.Previews.Obstacle(v.ctx, v.in.Company, request); obstacle != "" {
		v.say(warn, "You approved %s, but it would still be refused: %s", call, obstacle)
	} else if request.Status == approvals.Pending {
		v.say(good, "You approved %s. It waits for more approvals.", call)
	} else {
		v.say(good, "You approved %s. The call may run once.", call)
	}
	return nil
}

// Each request's fields end in its id, so that what was typed comes back on the right one.
func (v *visit) resolution() admin.Resolution {
	return admin.Resolution{CompanyID: v.Company, Reason: v.Get("note-" + v.Get("id"))}
}

func promote(v *visit) error {
	form, id := &formReader{visit: v}, v.Get("id")
	terms := admin.TrustTerms{ApprovalThreshold: form.count("calls-" + id), ExpiresAt: form.time("until-" + id)}
	if form.err != nil {
		return form.err
	}
	return discard(v.Approvals.Promote(v.ctx, v.in, id, terms))
}

func showApprovals(v *visit) (any, error) {
	data := struct {
		Status, Older string
		Statuses      []string
		Requests      []*approvals.Request
	}{
		Status: cmp.Or(v.Get("status"), approvals.Pending),
		Statuses: []string{
			approvals.Pending, approvals.Approved, approvals.Executed, approvals.Rejected, approvals.Expired,
		},
	}
	if id := v.r.URL.Query().Get("id"); id != "" { // a link to one request finds it in any status
		request, err := v.Approvals.Get(v.ctx, v.Caller, v.Company, id)
		data.Status, data.Requests = "", []*approvals.Request{request}
		return data, err
	}
	requests, err := v.Approvals.List(v.ctx, v.Company, data.Status, v.Get("before"), shownRequests+1)
	data.Requests = requests
	if len(requests) > shownRequests {
		data.Requests, data.Older = requests[:shownRequests], v.With("before", requests[shownRequests-1].ID)
	}
	return data, err
}

// ToolProblem says why approving a request would not let it run.
func (v *visit) ToolProblem(request *approvals.Request) string {
	return admin.ToolProblem(v.in.Company, request)
}

// WhyNot says why the visitor's approval of a request would be refused.
func (v *visit) WhyNot(request *approvals.Request) (string, error) {
	if request.Status != approvals.Pending {
		return "", nil
	}
	return v.Approvals.WhyNot(v.ctx, v.in, request)
}
