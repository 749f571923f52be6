package secrets

import (
	"context"
	"errors"
	"fmt"

	"github.com/regate/regate/internal/store"
)

// Every other write waits while a batch is sealed again, and one value can have megabytes.
var batchAfter = rows("WHERE (company, id) > ($1, $2) ORDER BY company, id LIMIT 20")

// ErrNoNewKey means that the first key is in force already, and that no rotation is unfinished.
var ErrNoNewKey = errors.New("there is no new key to move to")

// Rotation is what became of the stored values.
type Rotation struct {
	Resealed int `json:"resealed"`
	// Damaged is the places of those that opened with no key, and were left as they are.
	Damaged []string `json:"damaged"`
}

// Rotate puts the first key in force, and seals every value again with it. From its first commit on, the new key
// alone opens everything, since the old one is kept under it until the last. If it is cut off, run it again.
func (v Vault) Rotate(ctx context.Context, db *store.DB) (done Rotation, err error) {
	next, check := v.boxes[0], row{company: instance, id: keyCheck}
	err = db.Write(func(tx *store.Tx) error {
		box, retired, err := v.inForce(ctx, tx)
		switch {
		case err != nil:
			return err
		case box.key != next.key:
			retired = append(retired, box)
		case retired == nil:
			return ErrNoNewKey
		}
		var keys []byte
		for _, old := range retired {
			keys = fmt.Appendln(keys, old.key)
		}
		v.boxes = append([]*Box{next}, retired...)
		return put(tx, next, check, keys)
	})
	for last, more := (row{}), true; more && err == nil; {
		err = db.Write(func(tx *store.Tx) error {
			if _, _, err := (Vault{boxes: []*Box{next}}).inForce(ctx, tx); err != nil { // another rotation has overtaken this one
				return err
			}
			batch, err := batchAfter.All(ctx, tx, last.company, last.id)
			if more = len(batch) > 0; err != nil {
				return err
			} else if !more {
				return put(tx, next, check, nil)
			}
			last = batch[len(batch)-1]
			return errors.Join(v.reseal(tx, batch, &done), ctx.Err())
		})
	}
	return done, err
}

func (v Vault) reseal(tx *store.Tx, batch []row, done *Rotation) error {
	for _, r := range batch {
		if box, value := v.open(r); box == nil {
			done.Damaged = append(done.Damaged, r.place())
		} else if box != v.boxes[0] {
			if err := put(tx, v.boxes[0], r, value); err != nil {
				return err
			}
			done.Resealed++
		}
	}
	return nil
}
