package report

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Slot is what became of one booked slot. Times are whole seconds from the start of the simulation.
type Slot struct {
	Start, Duration int64
	Cores           int
	Promised        bool    // its quote reached the confidence
	Probability     float64 // as it was quoted

	Site        int   // -1 if it was missed
	Acquired    int64 // when the pilot that held it came up
	Submissions int
	Pilots      int       // of its bids that started
	Chances     []float64 // of its bids, as they were planned
	Idle        int64     // the seconds for which its bids held cores before its start
}

// WriteSlots writes a row of CSV for each slot.
func WriteSlots(w io.Writer, slots []Slot) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "slot,start,duration_s,cores,promised,probability,site,acquired,submissions,idle_s")
	for i, s := range slots {
		promised, where := 0, ","
		if s.Promised {
			promised = 1
		}
		if s.Site >= 0 {
			where = fmt.Sprintf("%d,%d", s.Site, s.Acquired)
		}
		fmt.Fprintf(out, "%d,%d,%d,%d,%d,%.4f,%s,%d,%d\n",
			i+1, s.Start, s.Duration, s.Cores, promised, math.Floor(s.Probability*1e4)/1e4, where, s.Submissions, s.Idle)
	}
	return out.Flush()
}

// SlotReport compares ways of planning one set of slots.
type SlotReport struct {
	Seed     uint64       `json:"seed"`
	Reaction float64      `json:"reaction_s"`
	Sites    []Site       `json:"sites"`
	Inputs   []Input      `json:"inputs"`
	Results  []SlotResult `json:"results"`
}

// SlotResult is how one policy did, with one choice of its settings. The last six figures are those by
// which guided redundant submission was first judged.
type SlotResult struct {
	Policy     string   `json:"policy"`
	Confidence float64  `json:"confidence"`
	Offset     *float64 `json:"offset_s"`
	Cutoff     *float64 `json:"cutoff"`

	Slots    int      `json:"slots"`
	Promised *float64 `json:"promised"` // the share of the slots
	Kept     *float64 `json:"kept"`     // the share of those that were acquired
	Quoted   *float64 `json:"quoted"`   // the mean probability at booking

	ASR  *float64 `json:"asr"`   // the share of the slots that were acquired
	ANC  *float64 `json:"anc"`   // submissions a slot
	ANS  *float64 `json:"ans"`   // those of them that started
	AAP  *float64 `json:"aap"`   // the mean chance of a bid
	ESPD *float64 `json:"espd"`  // the mean chance of a slot, by those of its bids
	AWT  *float64 `json:"awt_s"` // idle time a slot
}

// SumUpSlots returns how a strategy did.
func SumUpSlots(strategy model.Strategy, slots []Slot) SlotResult {
	var promised, kept, acquired, submissions, pilots, bids int
	var idle int64
	var quoted, chances, expected float64
	for _, s := range slots {
		failure := 1.0
		for _, p := range s.Chances {
			chances, failure, bids = chances+p, failure*(1-p), bids+1
		}
		quoted, expected, idle = quoted+s.Probability, expected+1-failure, idle+s.Idle
		submissions, pilots = submissions+s.Submissions, pilots+s.Pilots
		if s.Site >= 0 {
			acquired++
		}
		if s.Promised {
			if promised++; s.Site >= 0 {
				kept++
			}
		}
	}
	n := len(slots)
	r := SlotResult{
		Policy: string(strategy.Timed), Confidence: strategy.Confidence, Slots: n,
		Promised: ratio(promised, n), Kept: ratio(kept, promised), Quoted: ratio(quoted, float64(n)),
		ASR: ratio(acquired, n), ANC: ratio(submissions, n), ANS: ratio(pilots, n),
		AAP: ratio(chances, float64(bids)), ESPD: ratio(expected, float64(n)), AWT: ratio(idle, int64(n)),
	}
	if strategy.Timed != model.Planned {
		r.Offset = new(strategy.Offset.Seconds())
	}
	if strategy.Timed == model.GRS {
		r.Cutoff = &strategy.Cutoff
	}
	return r
}

// WriteTable writes the report for a terminal.
func (r *SlotReport) WriteTable(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s, reaction time %s, seed %d\n", counted(len(r.Sites), "site"), duration(&r.Reaction), r.Seed)
	for _, in := range r.Inputs {
		fmt.Fprintln(&b, oneLine(in.String()))
	}
	g := grid{Header: []string{
		"Policy", "Confidence", "Offset", "Cutoff", "Slots", "Promised", "Kept", "Quoted", "ASR", "ANC", "ANS", "AAP", "ESPD", "AWT",
	}}
	for _, x := range r.Results {
		g.Rows = append(g.Rows, gridRow{Name: x.Policy, Cells: []string{
			share(&x.Confidence), duration(x.Offset), share(x.Cutoff), count(x.Slots), share(x.Promised), share(x.Kept), share(x.Quoted),
			share(x.ASR), figure(x.ANC), figure(x.ANS), share(x.AAP), share(x.ESPD), duration(x.AWT),
		}})
	}
	g.write(&b)
	b.WriteString(`
PROMISED  slots whose quote reached the confidence   KEPT  those of them that were acquired   QUOTED  the mean quote
ASR       slots acquired      ANC   submissions a slot              ANS  those that started
AAP       chance of a bid     ESPD  chance of a slot, by its bids   AWT  idle time a slot
`)
	_, err := io.WriteString(w, b.String())
	return err
}

func share(x *float64) string {
	if x == nil {
		return none
	}
	return fmt.Sprintf("%.3f", *x)
}
