package config

// Audit is the log's checkpoints and retention.
type Audit struct{}

func defaultAudit() Audit { return Audit{} }

func (a *Audit) files() []*string { return nil }

func (a Audit) check() error { return nil }
