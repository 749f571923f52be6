package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/regate/regate/internal/storage/secrets"
)

// PostgreSQL refuses to run as root.
const nobody = 65534

// Postgres is a PostgreSQL server of the test's own, on loopback.
type Postgres struct {
	Address string

	t         T
	dir       string
	server    *exec.Cmd
	databases atomic.Int32
}

// StartPostgres needs PostgreSQL's programs on PATH, or where Debian puts them.
func StartPostgres(t T) *Postgres {
	t.Helper()
	return StartPostgresIn(t, Dir(t))
}

// StartPostgresIn keeps the server's files in a folder.
func StartPostgresIn(t T, dir string) *Postgres {
	t.Helper()
	p := &Postgres{t: t, dir: dir, Address: FreeAddress(t)}
	if os.Geteuid() == 0 {
		Check(t, os.Chown(dir, nobody, nobody))
	}
	// The ICU locale sorts text otherwise than SQLite does, as most servers' do.
	initdb := p.program("initdb", "-D", "db", "-U", "regate", "-A", "trust", "-E", "UTF8", "--no-sync",
		"--wal-segsize=1", "--locale=C", "--locale-provider=icu", "--icu-locale=en")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	t.Cleanup(p.Crash)
	p.Start()
	return p
}

func (p *Postgres) program(name string, args ...string) *exec.Cmd {
	path, err := exec.LookPath(name)
	if installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); installed != nil {
		path = slices.Max(installed)
	} else if err != nil {
		p.t.Fatalf("PostgreSQL 15 or later is needed, and %s is not on PATH", name)
	}
	cmd := exec.Command(path, args...)
	cmd.Dir = p.dir
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Start returns once the server accepts connections.
func (p *Postgres) Start() {
	p.t.Helper()
	host, port, _ := net.SplitHostPort(p.Address)
	p.server = p.program("postgres", "-D", "db", "-h", host, "-p", port, "-k", "",
		"-c", "max_connections=300", "-c", "min_wal_size=2MB", "-c", "wal_recycle=off")
	Check(p.t, p.server.Start())
	Eventually(p.t, "PostgreSQL is up", func() bool { return p.Exec(p.URL("postgres"), "SELECT 1") == nil })
}

// Crash stops the server without a checkpoint, so that its next start must recover.
func (p *Postgres) Crash() {
	if p.server != nil && p.server.ProcessState == nil {
		_ = p.server.Process.Signal(syscall.SIGQUIT) // it may have ended
		_ = p.server.Wait()
	}
}

// Standby starts a server that streams from this one, under the name "standby".
func (p *Postgres) Standby() *Postgres {
	p.t.Helper()
	standby := &Postgres{t: p.t, dir: Dir(p.t), Address: FreeAddress(p.t)}
	if os.Geteuid() == 0 {
		Check(p.t, os.Chown(standby.dir, nobody, nobody))
	}
	p.t.Cleanup(standby.Crash)
	standby.Follow(p)
	return standby
}

// Follow starts the server afresh on its own address, as a standby of another.
func (p *Postgres) Follow(primary *Postgres) {
	p.t.Helper()
	p.Crash()
	Check(p.t, os.RemoveAll(filepath.Join(p.dir, "db")))
	source := primary.URL("postgres") + "&application_name=standby"
	clone := p.program("pg_basebackup", "-d", source, "-D", "db", "-R", "--checkpoint=fast", "--no-sync")
	if out, err := clone.CombinedOutput(); err != nil {
		p.t.Fatalf("pg_basebackup: %v\n%s", err, out)
	}
	p.Start()
	Eventually(p.t, "the standby streams", func() bool {
		return primary.Value("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'") == "1"
	})
}

// Promote makes a standby the primary.
func (p *Postgres) Promote() {
	p.t.Helper()
	Equal(p.t, "the promotion", p.Value("SELECT pg_promote()"), "true")
}

// Set changes a setting of the running server.
func (p *Postgres) Set(name, value string) {
	p.t.Helper()
	Check(p.t, p.Exec(p.URL("postgres"), fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value)))
	p.Value("SELECT pg_reload_conf()")
	Eventually(p.t, name+" is "+value, func() bool { return p.Value("SHOW "+name) == value })
}

// Value is the one value that a query of the database "postgres" returns, as text.
func (p *Postgres) Value(query string) string {
	p.t.Helper()
	conn, err := pgx.Connect(context.Background(), p.URL("postgres"))
	Check(p.t, err)
	defer conn.Close(context.Background())
	var value any
	Check(p.t, conn.QueryRow(context.Background(), query).Scan(&value))
	return fmt.Sprint(value)
}

// URL is one database's.
func (p *Postgres) URL(database string) string {
	return fmt.Sprintf("postgres://regate@%s/%s?sslmode=disable", p.Address, database)
}

// Exec runs SQL on a connection of its own.
func (*Postgres) Exec(url, statement string) error {
	conn, err := pgx.Connect(context.Background(), url)
	if err == nil {
		defer conn.Close(context.Background())
		_, err = conn.Exec(context.Background(), statement)
	}
	return err
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase() string {
	p.t.Helper()
	name := fmt.Sprint("regate", p.databases.Add(1))
	Check(p.t, p.Exec(p.URL("postgres"), "CREATE DATABASE "+name))
	return p.URL(name)
}

// Replicas starts services that share a new database, a secret key and the operator's token.
func (p *Postgres) Replicas(t T, count int, settings Config, env ...string) (replicas []*Service) {
	t.Helper()
	env = append(p.NewInstallation(), env...)
	for range count {
		replicas = append(replicas, Start(t, settings, slices.Clone(env)...))
	}
	return replicas
}

// NewInstallation is the environment that replicas on a new database share.
func (p *Postgres) NewInstallation() []string {
	return []string{
		"REGATE_DATABASE=" + p.NewDatabase(),
		secrets.KeyVariable + "=" + secrets.NewKey(),
		"REGATE_OPERATOR_TOKEN=regate_" + strings.Repeat("OPERATOR", 7)[:52],
	}
}
