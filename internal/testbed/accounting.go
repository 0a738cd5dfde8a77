package testbed

import (
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func requireAccounting(tb testing.TB) {
	tb.Helper()
	Require(tb, "slurmdbd", "mariadbd", "mariadb-install-db", "sacct")
	if os.Getenv(enclosedVariable) == "" {
		tb.Fatal("slurmdbd listens on every address, so a cluster with accounting needs Enclose")
	}
}

// accountingPorts returns the ports of MariaDB and of slurmdbd. srun passes over them.
func (c *Cluster) accountingPorts() (database, slurmdbd int) { return c.ports.last, c.ports.last - 1 }

// accountingConfig returns the lines of slurm.conf that lead to slurmdbd.
func (c *Cluster) accountingConfig() []string {
	_, port := c.accountingPorts()
	return []string{
		"AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost=127.0.0.1",
		"AccountingStoragePort=" + strconv.Itoa(port), "AccountingStoragePass=" + c.path("munge.sock"),
	}
}

// startAccounting starts MariaDB and slurmdbd, which gets the PrivateData among the extra settings.
func (c *Cluster) startAccounting(extra []string) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	databasePort, port := c.accountingPorts()
	options := []string{
		"--no-defaults", "--user=" + me.Username, "--datadir=" + c.path("db"),
		"--innodb-log-file-size=8M", "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync",
	}
	if _, err := c.output("mariadb-install-db", append(options, "--skip-test-db")...); err != nil {
		return err
	}
	// slurmdbd would make its database itself, but some releases of MariaDB's client can't be used after that.
	if err := os.Mkdir(c.path("db/slurm_acct_db"), 0o700); err != nil {
		return err
	}
	err = c.serve(databasePort, daemonSpec{Log: c.path("mariadbd.log"), Argv: append(append([]string{"mariadbd"}, options...),
		"--skip-grant-tables", "--socket="+c.path("db.sock"), "--bind-address=127.0.0.1", "--port="+strconv.Itoa(databasePort))})
	if err != nil {
		return err
	}

	conf := fmt.Sprintf(`AuthType=auth/munge
AuthInfo=socket=%[1]s/munge.sock
DbdHost=localhost
DbdPort=%[2]d
SlurmUser=%[3]s
PidFile=%[1]s/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=%[4]d
`, c.dir, port, me.Username, databasePort)
	if i := slices.IndexFunc(extra, func(line string) bool { return strings.HasPrefix(line, "PrivateData=") }); i >= 0 {
		conf += extra[i] + "\n"
	}
	if err := writeFiles(c.dir, map[string]string{"slurmdbd.conf": conf}); err != nil {
		return err
	}
	return c.serve(port, c.slurmDaemon("slurmdbd.log", "slurmdbd", "-D"))
}

// serve starts one of the accounting's daemons, and waits until it listens.
func (c *Cluster) serve(port int, spec daemonSpec) error {
	d, err := startDaemon(spec)
	if err != nil {
		return err
	}
	c.accounting = append(c.accounting, d)
	return d.awaitReady(func() bool { return listening("127.0.0.1", port) })
}

func listening(host string, port int) bool {
	conn, err := net.Dial("tcp4", net.JoinHostPort(host, strconv.Itoa(port)))
	if err == nil {
		conn.Close()
	}
	return err == nil
}
