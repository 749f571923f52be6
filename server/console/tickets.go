package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// A ticket stands for a token, in a link or in a cookie. The token is stored sealed under
// the ticket, which is not stored, so neither the browser nor the database alone has it.
type ticket string

type ticketKind struct {
	name     string
	lifetime time.Duration
	ended    string
}

var (
	linkTicket = ticketKind{
		"link",
		15 * time.Minute,
		"this link has been used or has expired; `regate console` prints another, or sign in with a token",
	}
	sessionTicket = ticketKind{"session", 12 * time.Hour, "your session has ended; sign in again"}
	// A form's ticket is a child of its session's, and stands for the ticket of its outcome.
	formTicket    = ticketKind{name: "form"}
	outcomeTicket = ticketKind{name: "outcome", lifetime: 10 * time.Minute}
)

// derive gives each use of a ticket a value that tells nothing of the others.
func (t ticket) derive(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + "\x00" + string(t)))
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (t ticket) expiry() int64 {
	text, _, _ := strings.Cut(string(t), "-")
	seconds, _ := strconv.ParseInt(text, 36, 64)
	return seconds
}

func (t ticket) hasExpired() bool { return t.expiry() <= time.Now().Unix() }

// child is the same for the same name, and expires with its parent.
func (t ticket) child(name string) ticket {
	return ticket(strconv.FormatInt(t.expiry(), 36) + "-" + t.derive("child "+name))
}

// Rows sort by expiry, so that the expired ones are one range.
func rowAt(expiry int64) string { return fmt.Sprintf("ticket/%012d/", expiry) }

func (t ticket) row(kind ticketKind) string { return rowAt(t.expiry()) + t.derive(kind.name) }

// tickets are in the database, so that they hold across restarts and replicas.
type tickets struct {
	vault secrets.Vault
	db    *store.DB
}

func newTicket(lifetime time.Duration) ticket {
	return ticket(strconv.FormatInt(time.Now().Add(lifetime).Unix(), 36) + "-" + rand.Text())
}

func (s tickets) write(change func(*store.Tx) error) error {
	return s.db.WriteFor([]string{audit.Instance}, change)
}

func (s tickets) issue(kind ticketKind, token string) (ticket, error) {
	issued := newTicket(kind.lifetime)
	_, err := s.claim(context.Background(), kind, issued, token)
	return issued, err
}

// claim lets a ticket stand for a token, unless it stands for one already. It returns the one that holds.
func (s tickets) claim(ctx context.Context, kind ticketKind, t ticket, token string) (held string, err error) {
	if held, err := s.token(ctx, kind, t); !refusal.Is(err, refusal.Unauthenticated) {
		return held, err
	}
	box, err := secrets.NewBox(t.derive("key"))
	if err != nil {
		return "", err
	}
	err = s.write(func(tx *store.Tx) (err error) {
		s.vault.DB = tx
		if held, err = s.token(context.WithoutCancel(ctx), kind, t); !refusal.Is(err, refusal.Unauthenticated) {
			return err
		}
		if err := s.vault.DeleteRange(tx, audit.Instance, rowAt(0), rowAt(time.Now().Unix())); err != nil {
			return err
		}
		held = token
		return s.vault.Put(tx, audit.Instance, t.row(kind), box.Seal(kind.name, []byte(token)))
	})
	return held, err
}

func (k ticketKind) refusal() error { return refusal.New(refusal.Unauthenticated, "%s", k.ended) }

func (s tickets) token(ctx context.Context, kind ticketKind, t ticket) (string, error) {
	sealed, err := s.vault.Get(ctx, audit.Instance, t.row(kind))
	if err != nil {
		return "", err
	} else if sealed == nil || t.hasExpired() {
		return "", kind.refusal()
	}
	box, err := secrets.NewBox(t.derive("key"))
	if err != nil {
		return "", err
	}
	token, err := box.Open(kind.name, sealed)
	return string(token), err
}

// end succeeds once for each ticket.
func (s tickets) end(ctx context.Context, kind ticketKind, t ticket) error {
	return s.write(func(tx *store.Tx) error {
		const statement = "DELETE FROM sealed WHERE company = $1 AND id = $2 RETURNING id"
		_, found, err := store.Column[string](statement).First(ctx, tx, audit.Instance, t.row(kind))
		if !found {
			return cmp.Or(err, kind.refusal())
		}
		return err
	})
}

// Link signs a browser in with the token that asked for it, once.
type Link struct {
	Path      string    `json:"path"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// NewLink takes a token that has been authenticated.
func (c *Console) NewLink(token string) (Link, error) {
	issued, err := c.tickets.issue(linkTicket, token)
	return Link{Prefix + "sign-in?code=" + string(issued), time.Unix(issued.expiry(), 0).UTC()}, err
}
