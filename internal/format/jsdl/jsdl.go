// Package jsdl reads and writes JSDL: a job description with its POSIX, HPC or SPMD application, its data staging,
// its parameter sweeps and its MBSDL.
package jsdl

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

const maxSeconds = int64(model.MaxDuration / time.Second)

// Job is what a description asks for. Zero means not stated.
type Job struct {
	Name string
	// Application names what runs, for people. Command is empty where no executable is given.
	Application string
	Command     []string
	Env         []string // K=V
	Chdir       string
	Streams     [3]string // the files of standard input, output and error; Read leaves them
	Time        time.Duration

	Hosts     []string
	Nodes     int
	Cores     int   // in all
	Memory    int64 // bytes on each node
	Exclusive bool
	OS        string // in lower case

	// JSDL has no words for these, so they are written in Berth's own namespace.
	GPUs     int // in all
	Security int
}

// Read takes what it knows of a JobDescription. The rest stays unread in the tree, for the caller to
// tell of. Errors are *model.InvalidError.
func Read(description *xmldoc.Node) (Job, error) {
	j, err := readJob(description)
	return j, cmp.Or(err, unmounted(program(description.Child("Application"))))
}

// unmounted refuses a path on a named file system, without which it would be another.
func unmounted(posix *xmldoc.Node) error {
	for _, n := range posix.Children() {
		if system := n.Attr("filesystemName"); system != "" {
			return n.Errorf("%s: Berth knows no file system %.40q; write the whole path", n.Name, system)
		}
	}
	return nil
}

func readJob(description *xmldoc.Node) (Job, error) {
	identity := description.Child("JobIdentification")
	identity.Skip("Description", "JobAnnotation")
	j := Job{Name: identity.Child("JobName").Text()}
	application, resources := description.Child("Application"), description.Child("Resources")
	if application.Peek("TotalCPUCount", "TotalPhysicalMemory") != nil { // as one real client has them
		resources = application
	}
	err := cmp.Or(j.readApplication(application), j.readResources(resources))
	return j, err
}

func (j *Job) readApplication(application *xmldoc.Node) error {
	application.Skip("Description")
	j.Application = application.Child("ApplicationName").Text()
	posix := program(application)
	if executable := posix.Child("Executable"); executable != nil {
		if executable.Text() == "" {
			return executable.Wants("the program to run")
		}
		for _, word := range append([]*xmldoc.Node{executable}, posix.All("Argument")...) {
			j.Command = append(j.Command, word.Text())
		}
		for _, variable := range posix.All("Environment") {
			if name := variable.Attr("name"); name == "" || strings.Contains(name, "=") {
				return variable.Errorf(`Environment: want the variable's name in an attribute, as in name="LANG"`)
			}
			j.Env = append(j.Env, variable.Attr("name")+"="+variable.Text())
		}
		j.Chdir = posix.Child("WorkingDirectory").Text()
	}
	seconds, err := Whole(posix.Child("WallTimeLimit"), "seconds", maxSeconds)
	j.Time = time.Duration(seconds) * time.Second
	return err
}

// program returns the element that says what runs. In one dialect that is the application itself.
func program(application *xmldoc.Node) *xmldoc.Node {
	if application.Peek("Executable") != nil {
		return application
	}
	return application.Child("POSIXApplication", "POSIXApplication_Type", "HPCProfileApplication", "SPMDApplication", "MPIApplication")
}

func (j *Job) readResources(r *xmldoc.Node) (err error) {
	for _, host := range r.Child("CandidateHosts").All("HostName") {
		j.Hosts = append(j.Hosts, host.Text())
	}
	if n := r.Child("ExclusiveExecution"); n != nil {
		if j.Exclusive, err = strconv.ParseBool(n.Text()); err != nil {
			return n.Wants("true or false")
		}
	}
	system := r.Child("OperatingSystem")
	j.OS = readOS(system.Child("OperatingSystemType").Child("OperatingSystemName").Text(), system.Child("Description").Text())

	amount := func(name, unit string, most int64) int64 {
		n, bad := least(r.Child(name), unit, most)
		err = cmp.Or(err, bad)
		return n
	}
	count := func(name, unit string) int { return int(amount(name, unit, model.MaxCount)) }
	j.Nodes, j.Cores, j.GPUs = count("TotalResourceCount", "nodes"), count("TotalCPUCount", "cores"), count("TotalGPUCount", "GPUs")
	if r.Child("SecurityLevel").Text() != "0" {
		j.Security = count("SecurityLevel", "levels")
	}
	each := count("IndividualCPUCount", "cores")
	memory, allMemory := amount("IndividualPhysicalMemory", "bytes", model.PiB), amount("TotalPhysicalMemory", "bytes", model.PiB)
	seconds := cmp.Or(amount("WallclockTime", "seconds", maxSeconds), amount("TotalWallTime", "seconds", maxSeconds))
	if j.Time = cmp.Or(j.Time, time.Duration(seconds)*time.Second); err != nil {
		return err
	}

	if each > 0 {
		j.Nodes = cmp.Or(j.Nodes, max(j.Cores/each, 1))
		if j.Cores = cmp.Or(j.Cores, j.Nodes*each); j.Cores != j.Nodes*each {
			return r.Peek("TotalCPUCount").Errorf("TotalCPUCount %d is not %s of %s; correct it, or leave it out", j.Cores, model.Count(j.Nodes, "node"), model.Count(each, "core"))
		}
	}
	nodes := max(j.Nodes, 1)
	switch {
	case j.Cores > model.MaxCount:
		return r.Errorf("this comes to %d cores: want at most %d", j.Cores, model.MaxCount)
	case j.Cores%nodes != 0:
		return r.Peek("TotalCPUCount").Errorf("TotalCPUCount %d can't be shared evenly by %s: want a multiple of %d", j.Cores, model.Count(nodes, "node"), nodes)
	}
	j.Memory = max(memory, (allMemory+int64(nodes)-1)/int64(nodes))
	return nil
}

func readOS(name, description string) string {
	switch name = strings.ToLower(name); name {
	case "unknown", "not_applicable":
		return ""
	case "other":
		return cmp.Or(strings.ToLower(description), name)
	case "macos":
		return "darwin"
	}
	return name
}

// least returns the least that a range asks for. One that only has a ceiling asks for that.
func least(r *xmldoc.Node, unit string, most int64) (int64, error) {
	if len(r.Children()) == 0 {
		return Whole(r, unit, most) // a bare number
	}
	bounds := r.All("Exact", "LowerBoundedRange")
	for _, span := range r.All("Range") {
		span.Skip("UpperBound")
		bounds = append(bounds, span.All("LowerBound")...)
	}
	beyond := int64(1)
	if ceilings := r.All("UpperBoundedRange"); len(bounds) == 0 {
		bounds, beyond = ceilings, -1
	}
	if len(bounds) == 0 {
		return 0, r.Errorf("%s: want a number in it, as in <Exact>4</Exact>", r.Name)
	}
	smallest := most
	for _, bound := range bounds {
		if f, err := strconv.ParseFloat(bound.Text(), 64); err == nil && f == 0 && beyond > 0 && !bound.Is("Exact") {
			return 0, nil // any will do
		}
		n, err := Whole(bound, unit, most)
		if err != nil {
			return 0, err
		}
		if exclusive, _ := strconv.ParseBool(bound.Attr("exclusiveBound")); exclusive {
			n += beyond
		}
		smallest = min(smallest, n)
	}
	return smallest, nil
}

// Whole reads a whole number above zero, which JSDL may write as 4.0 or 1e9. With no element it is 0.
func Whole(n *xmldoc.Node, unit string, most int64) (int64, error) {
	if n == nil {
		return 0, nil
	}
	f, err := strconv.ParseFloat(n.Text(), 64)
	if err != nil || f != math.Trunc(f) || f < 1 || f > float64(most) {
		return 0, n.Wants(fmt.Sprintf("a whole number of %s from 1 to %d", unit, most))
	}
	return int64(f), nil
}
