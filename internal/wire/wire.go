// Package wire defines the messages between the broker and its pilots, and their encoding: one line
// of version, checksum and JSON, so that a reader can tell a whole message from part of one.
//
//	1 5c1e9a0b {"life":"k3vq…","seq":2,"at":"2027-01-05T10:00:00Z","kind":"ready"}
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
)

// Version is the version of the messages that this build writes. It reads every earlier one.
const Version = 1

// ErrPartial is returned for a line that is cut short or damaged. On a shared filesystem it may be
// whole at the next reading.
var ErrPartial = errors.New("incomplete message")

// Message is what can be sent.
type Message interface {
	Bid | Grant | Mark | Beat | Renewal | Guest | Share | Busy | Notice | model.Record
}

// Bid tells a pilot what it is there for.
type Bid struct {
	Tag     string        `json:"tag"`
	MaxIdle time.Duration `json:"max_idle_ns"`
	// Dir and Time are those of the job that it may be granted.
	Dir   string        `json:"dir"`
	Time  time.Duration `json:"time_ns,omitzero"`
	Check *Command      `json:"check,omitzero"`
	Image *Image        `json:"image,omitzero"`

	// Length is how long an allocation was asked for, where that is not Time.
	Length time.Duration `json:"length_ns,omitzero"`
	// Window is by the broker's clock, and the site's was at most Skew ahead of that.
	Window model.Window  `json:"window,omitzero"`
	Skew   time.Duration `json:"skew_ns,omitzero"`

	Hold  bool `json:"hold,omitzero"`  // its job is to hold a slot
	Guest bool `json:"guest,omitzero"` // its pilot is started by a holder
}

// Image is the container image of a bid's check and of its work.
type Image struct {
	Name    string   `json:"name"`
	Runtime string   `json:"runtime,omitzero"` // empty for any
	Paths   []string `json:"paths,omitzero"`   // that it needs besides the job's folder
	GPUs    bool     `json:"gpus,omitzero"`
	// Entered is set where the scheduler starts pilots in their image.
	Entered bool `json:"entered,omitzero"`
}

// Renewed reports whether the bid's pilot reads renewals.
func (b *Bid) Renewed() bool { return b.Hold || b.Window != model.Window{} }

// Renewal says that the broker is still there, and how the clocks compare now.
type Renewal struct {
	At   time.Time     `json:"at"` // by the site's clock
	Skew time.Duration `json:"skew_ns"`
}

// Guest asks a holder to start the pilot of another bid.
type Guest struct {
	Bid     model.BidID   `json:"bid"`
	Folder  string        `json:"folder"`
	Dir     string        `json:"dir"`
	Request model.Request `json:"request"`
	Time    time.Duration `json:"time_ns,omitzero"`
	Env     []string      `json:"env,omitzero"` // in place of the holder's, if the submitter's travels
	// Lanes is set for a runner: the most that it wants. Request and Time are then those of each task.
	Lanes int `json:"lanes,omitzero"`
}

// Share tells a guest's pilot what its holder has given it.
type Share struct {
	Host    string        `json:"host"` // the holder's folder
	ID      string        `json:"id"`   // stands in for the allocation's, which all guests have in common
	Request model.Request `json:"request"`
	Nodes   pack.Share    `json:"nodes"`
	End     time.Time     `json:"end,omitzero"` // of the slot, by the site's clock
	// Lanes has a portion for each lane of a runner, all on one node. Nodes is then the first of them.
	Lanes pack.Share `json:"lanes,omitzero"`
}

// Busy lists, by index, the lanes that a runner still needs. The others are its holder's again.
type Busy struct {
	Lanes []int `json:"lanes"`
}

// Notice says why a slot is over.
type Notice struct {
	Cause model.Cause `json:"cause"`
}

// Grant lets a pilot start a job, once it has claimed it.
type Grant struct {
	ID      model.GrantID `json:"id"`
	Name    string        `json:"name"`
	Command Command       `json:"command"`
	Time    time.Duration `json:"time_ns,omitzero"`
	Streams model.Streams `json:"streams,omitzero"`
	// Layout is the request of a script, for a pilot that must stand in for the variables of its Dialect's
	// scheduler. Native is set at a site of PBS or Grid Engine whose own script it is.
	Layout  *model.Request `json:"layout,omitzero"`
	Dialect model.Dialect  `json:"dialect,omitzero"`
	Native  bool           `json:"native,omitzero"`

	// Restartable and Warning are as in model.Script.
	Restartable bool           `json:"restartable,omitzero"`
	Warning     *time.Duration `json:"warning_ns,omitzero"`
	// Signal is the warning, by name or number, where no scheduler sends it and the pilot must.
	Signal string `json:"signal,omitzero"`

	// Array is set for a child of an array. All of the above then describes each task.
	Array *Array `json:"array,omitzero"`
}

// Array is the part of an array that a grant covers.
type Array struct {
	Job   model.JobID     `json:"job"`
	IDs   []model.IDRange `json:"ids"`
	Lines bool            `json:"lines,omitzero"` // the folder has a line for each position
	Tasks model.Tasks     `json:"tasks"`          // just one, unless the pilot is a runner
	Lanes int             `json:"lanes,omitzero"` // the most that may run at once; 0 for any number
}

// Command is a program to run.
type Command struct {
	Argv []string `json:"argv"`
	Dir  string   `json:"dir"`
	Env  []string `json:"env,omitzero"` // on top of the pilot's own
}

// Mark is the content of a claim or a withdrawal. It names who made it.
type Mark struct {
	Maker string `json:"maker"`
}

// Beat is a pilot's latest heartbeat.
type Beat struct {
	Count int `json:"count"`
}

// Encode returns m as one line.
func Encode[M Message](m M) []byte {
	body, err := json.Marshal(m)
	if err != nil {
		panic(err) // messages hold only what JSON can
	}
	return fmt.Appendf(nil, "%d %08x %s\n", Version, crc32.ChecksumIEEE(body), body)
}

// Decode reads the first line of data, and returns how many bytes that took.
func Decode[M Message](data []byte) (m M, n int, err error) {
	line, _, whole := bytes.Cut(data, []byte("\n"))
	fields := bytes.SplitN(line, []byte(" "), 3)
	if !whole || len(fields) != 3 || string(fields[1]) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(fields[2])) {
		return m, 0, ErrPartial
	}
	switch version, err := strconv.Atoi(string(fields[0])); {
	case err != nil || version < 1:
		return m, 0, ErrPartial
	case version > Version:
		return m, 0, fmt.Errorf("a message of version %d, from a newer berth; this one reads up to %d", version, Version)
	}
	if err := json.Unmarshal(fields[2], &m); err != nil {
		return m, 0, fmt.Errorf("a message that is not understood: %w", err)
	}
	return m, len(line) + 1, nil
}
