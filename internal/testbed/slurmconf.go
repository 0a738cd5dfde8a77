package testbed

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/user"
	"strings"
	"sync"
	"text/template"
)

// maxNodes leaves most of a block of ports to srun.
const maxNodes = 32

// A requeued job waits out cred_expire, which is 120 s by default and 5 s at the least.
var slurmConf = template.Must(template.New("slurm.conf").Parse(`ClusterName={{.Name}}
SlurmctldHost={{.Host.Name}}({{.Host.Addr}})
SlurmctldPort={{.Port}}
SrunPortRange={{.SrunPorts}}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={{.User}}
SlurmdUser={{.User}}
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket={{.Dir}}/munge.sock,cred_expire=5
StateSaveLocation={{.Dir}}/state
SlurmdSpoolDir={{.Dir}}/spool-%n
TmpFS={{.Dir}}/spool-%n
SlurmctldPidFile={{.Dir}}/slurmctld.pid
SlurmdPidFile={{.Dir}}/slurmd-%n.pid
SlurmctldLogFile=/dev/null
SlurmdLogFile={{.Dir}}/steps-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
ReturnToService=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
SchedulerType=sched/backfill
SchedulerParameters=bf_interval=1,bf_resolution=10,sched_interval=1,batch_sched_delay=0,sched_min_interval=0
KillWait=2
GresTypes=gpu
NodeName=DEFAULT CPUs=16 RealMemory=64000{{if .Hyperthreads}} Sockets=1 CoresPerSocket=8 ThreadsPerCore=2{{end}}
{{range .Nodes -}}
NodeName={{.Name}} NodeHostname={{$.Host.Name}} NodeAddr={{$.Host.Addr}} Port={{.Port}} {{.Traits}}
{{end -}}
PartitionName=batch Nodes=ALL Default=YES DefaultTime=10 MaxTime=1-00:00:00 State=UP
PartitionName=debug Nodes={{(index .Nodes 0).Name}} MaxTime=30 State=UP
{{range .Extra}}{{.}}
{{end}}`))

// writeConfig writes the files that munge and Slurm read.
func (c *Cluster) writeConfig(opts Options) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	type node struct {
		Name, Traits string
		Port         int
	}
	var nodes []node
	for i, name := range c.Nodes {
		nodes = append(nodes, node{Name: name, Port: c.ports.first + 1 + i, Traits: "Features=x86,avx2"})
	}
	last := &nodes[len(nodes)-1]
	last.Traits = "Features=x86,avx512,bigmem Gres=gpu:fake:2"

	var conf strings.Builder
	err = slurmConf.Execute(&conf, struct {
		Name, Dir, User, SrunPorts string
		Host                       host
		Port                       int
		Nodes                      []node
		Extra                      []string
		Hyperthreads               bool
	}{
		Name: c.Name, Dir: c.dir, User: me.Username, SrunPorts: fmt.Sprintf("%d-%d", last.Port+1, c.ports.last),
		Host: slurmHost(), Port: c.ports.first, Nodes: nodes, Extra: opts.Extra, Hyperthreads: opts.Hyperthreads,
	})
	if err != nil {
		return err
	}
	// Slurm insists on a device for each GPU.
	for i, device := range []string{"/dev/null", "/dev/zero"} {
		if err := os.Symlink(device, fmt.Sprintf("%s/gpu%d", c.dir, i)); err != nil {
			return err
		}
	}
	files := map[string]string{
		"slurm.conf": conf.String(),
		"gres.conf":  fmt.Sprintf("NodeName=%s Name=gpu Type=fake File=%s/gpu[0-1]\n", last.Name, c.dir),
		"munge.key":  rand.Text() + rand.Text(),
	}
	// Later versions reach for /sys/fs/cgroup unless they are told not to.
	version, err := c.output("slurmd", "-V")
	if _, number, _ := strings.Cut(version, " "); err == nil && number >= "24" {
		files["cgroup.conf"] = "CgroupPlugin=disabled\n"
	}
	return writeFiles(c.dir, files)
}

// A host is the name and the address that Slurm's daemons go by.
type host struct {
	Name, Addr string
	alias      string // the hostname to give them, if the real one won't do
}

// Slurm listens either everywhere or on the address of its hostname. Where that is not loopback,
// the daemons get another hostname.
var slurmHost = sync.OnceValue(func() host {
	name, _ := os.Hostname()
	if addr, err := net.ResolveIPAddr("ip4", name); err == nil && addr.IP.IsLoopback() {
		short, _, _ := strings.Cut(name, ".")
		return host{Name: short, Addr: addr.String()}
	}
	return host{Name: "localhost", Addr: "127.0.0.1", alias: "localhost"}
})
