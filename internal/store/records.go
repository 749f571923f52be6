package store

// Record is a row of the audit log, and the new head of its company's chain.
type Record struct {
	Seq, CreatedAt                                        int64
	Company, ID, Action, AgentID, RunID, Tool, Body, Hash string
}

// Company reads a company's row under its lock, without the records that this transaction appends.
func (tx *Tx) Company(id string) (Company, error) { return tx.company(id) }

// Append adds records with the commit. Queries are sure to see them only after DB.Settle.
func (tx *Tx) Append(records []Record) { tx.records = append(tx.records, records...) }

// Settle lets queries see every record that has been committed.
func (db *DB) Settle() error { return db.settle() }

const (
	insertRecord = `INSERT INTO audit (company, seq, id, created_at, action, agent_id, run_id, tool, body, hash)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`
	moveHead = "INSERT INTO companies (id, seq, head) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET seq = $2, head = $3"
)

func insertRecords(exec func(statement string, args []any) error, commits ...[]Record) error {
	heads := map[string]*Record{}
	for _, records := range commits {
		for i := range records {
			r := &records[i]
			heads[r.Company] = r
			if err := exec(insertRecord, []any{r.Company, r.Seq, r.ID, r.CreatedAt, r.Action, r.AgentID, r.RunID, r.Tool, r.Body, r.Hash}); err != nil {
				return err
			}
		}
	}
	for company, head := range heads {
		if err := exec(moveHead, []any{company, head.Seq, head.Hash}); err != nil {
			return err
		}
	}
	return nil
}
