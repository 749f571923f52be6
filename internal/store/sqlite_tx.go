package store

import "context"

// sqliteTx reaches SQLite only once it needs to.
type sqliteTx struct {
	w *sqliteWriter
	// onlyRecords means that it has only read companies' rows so far.
	onlyRecords, hasConn bool
}

// takeConn ends any burst, so that the transaction sees every record.
func (tx *sqliteTx) takeConn() error {
	if tx.hasConn {
		return nil
	}
	tx.w.mu.Lock()
	tx.hasConn = true
	err := tx.w.catchUp(true)
	if err == nil {
		err = tx.w.conn.lock()
	}
	if err != nil {
		tx.releaseConn()
	}
	return err
}

func (tx *sqliteTx) exec(statement string, args []any) error {
	tx.onlyRecords = false
	if err := tx.takeConn(); err != nil {
		return err
	}
	return tx.w.conn.exec(statement, args)
}

func (tx *sqliteTx) query(ctx context.Context, statement string, args []any) (rows, error) {
	tx.onlyRecords = false
	if err := tx.takeConn(); err != nil {
		return nil, err
	}
	return tx.w.conn.query(ctx, statement, args)
}

func (tx *sqliteTx) company(id string) (company Company, err error) {
	w := tx.w
	if !w.journal.isAccepting() {
		if err = tx.takeConn(); err == nil {
			company, _, err = FindCompany(context.Background(), w.conn, id)
		}
		return company, err
	}
	if known, ok := w.companies[id]; ok {
		return known, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if company, _, err = FindCompany(context.Background(), w.conn, id); err != nil {
		w.journal.stop(nil)
		w.conn.unlock() // SQLite may have rolled back by itself
		return company, err
	}
	w.companies[id] = company
	return company, nil
}

func (tx *sqliteTx) commit(records []Record) error {
	w := tx.w
	if w.journal.write(records) {
		for _, record := range records {
			company := w.companies[record.Company]
			company.Seq, company.Head = record.Seq, record.Hash
			w.companies[record.Company] = company
		}
		return nil
	}
	if err := tx.takeConn(); err != nil {
		return err
	}
	err := w.commit(records, tx.onlyRecords)
	if err == nil {
		tx.releaseConn() // and not the lock, which a burst keeps
	}
	return err
}

func (tx *sqliteTx) releaseConn() {
	tx.hasConn = false
	tx.w.mu.Unlock()
}

func (tx *sqliteTx) end() {
	if tx.hasConn {
		tx.w.conn.unlock()
		tx.releaseConn()
	}
}
