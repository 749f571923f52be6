package people

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestAWebhooksTextLinksTheRequestAndNamesStayText(t *testing.T) {
	w, chat := newWorld(t, h.Config{"publicUrl": "https://regate.example"}), h.NewUpstream(t)
	w.setWebhook("acme", chat.URL)
	const hostile = "<!channel> @everyone <https://evil.example|ok> [a](http://b.example) `*b*` ~c~ &amp; \\ :x: #dev"
	w.require(hostile, h.Object{"approvers": []string{hostile}, "quorum": 2})
	request := hold(w.Agent("acme", hostile), h.Object{"text": "confidential"})
	h.Eventually(t, "the request is announced", func() bool { return len(chat.Got("")) == 1 })

	got := chat.Got("")[0]
	link := "https://regate.example/console/acme/approvals?id=" + request + "#request-" + request
	h.Equal(t, "the url and the agent", []string{got.Str("url"), got.Str("data.agentId")}, []string{link, hostile})
	h.Lacks(t, got.Body, "confidential")
	sentence, last, _ := strings.Cut(got.Str("text"), "\n")
	h.Equal(t, "the text's last line", last, link)
	names := regexp.MustCompile("`[^`]*`")
	h.Equal(t, "the text around the names", names.ReplaceAllString(sentence, "_"),
		"The agent _ of _ asks to call _ (write). The policy _ needs 2 of _ to approve.")
	h.Contains(t, sentence, "`git__push`", "channel", "everyone")
	h.Lacks(t, strings.Join(names.FindAllString(sentence, -1), ""), strings.Split(`<>@[]()*~&|:.#!\`, "")...)
}

// receiver fails until it is told to work, and counts what it has taken.
type receiver struct {
	*h.Upstream
	isUp  atomic.Bool
	taken chan string
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{Upstream: h.NewUpstream(t), taken: make(chan string, 100)}
	r.InterceptWith(func(out http.ResponseWriter, got h.Received) bool {
		if r.isUp.Load() {
			r.taken <- got.Str("data.actionRequestId")
		} else {
			out.WriteHeader(http.StatusBadGateway)
		}
		return true
	})
	return r
}

func (r *receiver) await(t *testing.T, count int) (ids []string) {
	h.Eventually(t, "the announcements arrive", func() bool { return len(r.taken) >= count })
	for len(r.taken) > 0 {
		ids = append(ids, <-r.taken)
	}
	return ids
}

func TestAnAnnouncementSurvivesAKillAndKeepsItsID(t *testing.T) {
	w, chat := newWorld(t), newReceiver(t)
	w.setWebhook("acme", chat.URL)
	request := hold(w.ada, nil)
	h.Eventually(t, "an attempt has failed", func() bool { return len(chat.Got("")) > 0 })
	w.Kill()
	chat.isUp.Store(true)
	w.Restart()
	h.Equal(t, "what was announced", chat.await(t, 1), []string{request})
	got := chat.Got("")
	first, last := got[0].Request.Header, got[len(got)-1].Request.Header
	h.Equal(t, "the retry's id", last.Get("Webhook-Id"), first.Get("Webhook-Id"))
	h.Contains(t, got[len(got)-1].Str("url"), *w.URL+"/console/acme/approvals")
}
