package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresPassword is in the URL of every database of the testbed.
const PostgresPassword = "testbed-password-9d2e" //nolint:gosec // it guards nothing but a test's own server

// nobody runs the server when the tests run as root, which PostgreSQL refuses to be.
const nobody = 65534

// Postgres is a PostgreSQL server on loopback. Its commits are as durable as those of any other.
type Postgres struct {
	URL     string // of an empty database
	Address string // host:port

	bin, dir  string
	ports     *portBlock
	server    *daemon
	databases atomic.Int64
}

// NewPostgres starts a server that ends with the test.
func NewPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	p, err := startPostgres(requirePostgres(tb))
	must(tb, err)
	tb.Cleanup(p.close)
	return p
}

var sharedPostgres struct {
	sync.Mutex
	*Postgres
}

// Database returns the URL of an empty database, on a server that the tests share and [Main] stops.
func Database(tb testing.TB) string {
	tb.Helper()
	bin := requirePostgres(tb)
	sharedPostgres.Lock()
	defer sharedPostgres.Unlock()
	if sharedPostgres.Postgres == nil {
		p, err := startPostgres(bin)
		must(tb, err)
		sharedPostgres.Postgres = p
	}
	return sharedPostgres.NewDatabase(tb)
}

// requirePostgres returns the folder of the server's programs, which Debian keeps off the PATH.
func requirePostgres(tb testing.TB) string {
	tb.Helper()
	Require(tb, "setpriv")
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path := locate("initdb"); filepath.IsAbs(path) {
		found = append(found, path)
	}
	if len(found) == 0 {
		unavailable(tb, "missing initdb; on Debian: apt-get install postgresql")
	}
	return filepath.Dir(found[len(found)-1])
}

func startPostgres(bin string) (p *Postgres, err error) {
	p = &Postgres{bin: bin}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if p.dir, err = tempDir(); err != nil {
		return p, err
	}
	if p.ports, err = claimPorts(); err != nil {
		return p, err
	}
	p.Address = "127.0.0.1:" + strconv.Itoa(p.ports.first)
	p.URL = p.url("postgres")
	password := filepath.Join(p.dir, "password")
	err = os.WriteFile(password, []byte(PostgresPassword), 0o600)
	if os.Getuid() == 0 {
		err = errors.Join(err, os.Chown(p.dir, nobody, nobody), os.Chown(password, nobody, nobody))
	}
	if err != nil {
		return p, err
	}
	argv := p.command("initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--username=berth", "--auth=scram-sha-256", "--pwfile="+password)
	initdb := exec.Command(argv[0], argv[1:]...)
	initdb.Dir = p.dir
	if _, err := output(initdb); err != nil {
		return p, err
	}
	return p, p.start()
}

func (p *Postgres) command(program string, args ...string) []string {
	argv := append([]string{filepath.Join(p.bin, program), "-D", filepath.Join(p.dir, "data")}, args...)
	if os.Getuid() == 0 {
		id := strconv.Itoa(nobody)
		return append([]string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"}, argv...)
	}
	return argv
}

func (p *Postgres) url(database string) string {
	return fmt.Sprintf("postgres://berth:%s@%s/%s?sslmode=disable", PostgresPassword, p.Address, database)
}

func (p *Postgres) start() (err error) {
	argv := p.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(p.ports.first), "-k", "", "-c", "dynamic_shared_memory_type=mmap")
	if p.server, err = startDaemon(daemonSpec{Argv: argv, Log: filepath.Join(p.dir, "log")}); err != nil {
		return err
	}
	return p.server.awaitReady(func() bool { return p.exec("SELECT 1") == nil })
}

func (p *Postgres) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.URL)
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, statement).Close(), conn.Close(ctx))
}

// NewDatabase returns the URL of one more empty database.
func (p *Postgres) NewDatabase(tb testing.TB) string {
	tb.Helper()
	name := fmt.Sprint("berth", p.databases.Add(1))
	must(tb, p.exec("CREATE DATABASE "+name))
	return p.url(name)
}

// Start starts a server that was stopped, and waits until it answers.
func (p *Postgres) Start(tb testing.TB) {
	tb.Helper()
	must(tb, p.start())
}

// Stop ends the server as a crash does: connections are cut, and the next start recovers from the log.
func (p *Postgres) Stop(tb testing.TB) {
	tb.Helper()
	p.stop()
}

// Restart is Stop and Start.
func (p *Postgres) Restart(tb testing.TB) {
	tb.Helper()
	p.stop()
	p.Start(tb)
}

// stop asks first, since a server that is killed leaves its shared memory behind.
func (p *Postgres) stop() {
	if p.server.running() && p.server.signal(syscall.SIGQUIT) == nil {
		_ = await("postgres to end", func() (bool, error) {
			state, _ := status(p.server.pid)
			return state == 0 || state == 'Z', nil
		})
	}
	p.server.kill()
}

func (p *Postgres) close() {
	if p == nil {
		return
	}
	p.stop()
	if p.ports != nil {
		p.ports.release()
	}
	os.RemoveAll(p.dir)
}
