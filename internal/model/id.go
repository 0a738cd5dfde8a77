package model

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Ids count up from 1 within one store. The letter that they are printed with tells the kinds
// apart on the command line.
type (
	// JobID names a job, as in "j17".
	JobID int64
	// SlotID names a slot, as in "s17".
	SlotID int64
	// BidID names a bid, as in "b42".
	BidID int64
	// GrantID names a grant, as in "g23".
	GrantID int64
	// QuoteID names a quote, as in "q5".
	QuoteID int64
)

func (id JobID) String() string   { return "j" + strconv.FormatInt(int64(id), 10) }
func (id SlotID) String() string  { return "s" + strconv.FormatInt(int64(id), 10) }
func (id BidID) String() string   { return "b" + strconv.FormatInt(int64(id), 10) }
func (id GrantID) String() string { return "g" + strconv.FormatInt(int64(id), 10) }
func (id QuoteID) String() string { return "q" + strconv.FormatInt(int64(id), 10) }

// LastIDs holds the highest id of each kind that has been handed out.
type LastIDs struct {
	Job   JobID
	Slot  SlotID
	Bid   BidID
	Grant GrantID
}

// ParseJobID reads "j17".
func ParseJobID(s string) (JobID, error) { return parseID[JobID](s, "j", "a job", "list") }

// ParseSlotID reads "s17".
func ParseSlotID(s string) (SlotID, error) { return parseID[SlotID](s, "s", "a slot", "list") }

// ParseQuoteID reads "q5".
func ParseQuoteID(s string) (QuoteID, error) { return parseID[QuoteID](s, "q", "a quote", "quote") }

func parseID[ID ~int64](s, letter, kind, command string) (ID, error) {
	digits, ok := strings.CutPrefix(s, letter)
	n, err := strconv.ParseUint(digits, 10, 63)
	if !ok || err != nil || n == 0 {
		return 0, Invalidf("%q is not %s id: want one like %s17, as berth %s shows", s, kind, letter, command)
	}
	return ID(n), nil
}

// TagPrefix starts every tag, so that Berth's bids stand out in a scheduler's listing.
const TagPrefix = "berth-"

// NewTag returns the name by which a bid is known at its site. The nonce keeps it apart from the
// bids of other stores, and of an earlier copy of this one.
func NewTag(job JobID, bid BidID, nonce uint64) string {
	return fmt.Sprintf("%sj%d-b%d-%012x", TagPrefix, int64(job), int64(bid), nonce>>16)
}

var tagPattern = regexp.MustCompile(TagPrefix + `j\d+-b(\d+)-[0-9a-f]{12}`)

// BidOfTag returns the number of the bid that a tag was made for, or 0.
func BidOfTag(tag string) BidID {
	var n int64
	if match := tagPattern.FindStringSubmatch(tag); match != nil {
		n, _ = strconv.ParseInt(match[1], 10, 64)
	}
	return BidID(n)
}

// FindTag returns the first tag in a text, or "".
func FindTag(text string) string { return tagPattern.FindString(text) }

// WantPlainName says what [PlainName] takes.
const WantPlainName = "want a name of at most 64 letters, digits, dots, dashes and underscores"

// PlainName reports whether a name will do for a pool, a project or a credential.
func PlainName(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsNumber(r) && (i == 0 || !strings.ContainsRune("._-", r)) {
			return false
		}
	}
	return name != "" && utf8.RuneCountInString(name) <= 64
}
