// Package gridengine drives a Grid Engine cell through its own commands, here or over ssh.
package gridengine

import (
	"context"
	"encoding/xml"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// Driver implements [site.Driver] and [site.Reserver].
type Driver struct {
	command.Runner
	cell atomic.Pointer[cell] // once Describe has seen it
}

// New returns a driver for the site.
func New(settings config.Site, l *link.Link) *Driver {
	return &Driver{Runner: command.Runner{Site: settings, Link: l, Manners: manners}}
}

var manners = command.Manners{
	Inherited: []string{"SGE_", "JOB_ID=", "JOB_NAME=", "JOB_SCRIPT=", "NSLOTS=", "NHOSTS=", "NQUEUES=", "PE=", "PE_HOSTFILE=", "QUEUE=", warnedVariable + "="},
	Locators:  []string{"SGE_ROOT", "SGE_CELL", "SGE_ARCH", "SGE_CLUSTER_NAME", "SGE_QMASTER_PORT", "SGE_EXECD_PORT"},
	Format:    []string{command.UTC},
	Talkative: true,
}

// Cancel implements [site.Driver].
func (d *Driver) Cancel(ctx context.Context, h model.Handle) error {
	return d.remove(ctx, "qdel", h.ID)
}

// Unreserve implements [site.Reserver].
func (d *Driver) Unreserve(ctx context.Context, bid *model.Bid) error {
	return d.remove(ctx, "qrdel", bid.Tag)
}

func (d *Driver) remove(ctx context.Context, program, name string) error {
	out, err := d.Run(ctx, command.Timeout, []string{program, name})
	if said := out.Stdout + out.Stderr; strings.Contains(said, `"`+name+`" does not exist`) || strings.Contains(said, "already in deletion") {
		return nil
	}
	return err
}

// decode reads the XML document in what a command printed, past anything that a wrapper put before it.
func decode[T any](program, text string) (document T, err error) {
	start := strings.Index(text, "<?xml")
	if start < 0 {
		return document, fmt.Errorf("%s printed no XML: %.200q", program, text)
	}
	// Jobs' names come as they were given, in any encoding, and one of them must not hide all the others.
	decoder := xml.NewDecoder(strings.NewReader(strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' || r == 0xfffe || r == 0xffff { // XML forbids them
			return ' '
		}
		return r
	}, text[start:])))
	if err := decoder.Decode(&document); err != nil {
		return document, fmt.Errorf("read what %s printed: %w", program, err)
	}
	return document, nil
}
