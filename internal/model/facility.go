package model

import "time"

// Seat is one user's own account at a site, reached with a credential of theirs. The zero seat is the
// broker's own way in.
type Seat struct {
	Owner      string `json:"owner"`
	Credential string `json:"credential"`
}

// DefaultCredential names the credential that a job uses if it names none.
const DefaultCredential = "default"

// At returns the key of the seat at a site: "alpha", or "alpha@ann:default". Each has a session of its own.
func (s Seat) At(site string) string {
	if s == (Seat{}) {
		return site
	}
	return site + "@" + s.Owner + ":" + s.Credential
}

// LocalUser owns what is submitted through the broker's own socket.
const LocalUser = "local"

// Anyone stands for every user in a list of users, and for those with none of their own among quotas.
const Anyone = "*"

// Quota limits a user or a project. A zero field sets no limit.
type Quota struct {
	// Cores and Jobs are the most that may be bid for or held at once. An array or a slot counts as a job
	// for each of its allocations.
	Cores, Jobs int
	Spend       *Allowance
	// Share weighs a user against those that compete for the same room; 0 counts as 1.
	Share float64
	// Members are the users, or Anyone, who may charge jobs to a project.
	Members []string
}

// Quotas are those of a facility, by name.
type Quotas struct{ Users, Projects map[string]Quota }

// QuotaOf returns the quota of a name, which is that of Anyone unless it has its own.
func QuotaOf(quotas map[string]Quota, name string) Quota {
	if quota, own := quotas[name]; own {
		return quota
	}
	return quotas[Anyone]
}

// Credential is what one user logs in to one site with.
type Credential struct {
	Owner string `json:"owner"`
	Site  string `json:"site"` // or a pool of hosts
	Name  string `json:"name"`

	// Login and PublicKey are set for a key of ssh, and empty for a bearer token.
	Login       string `json:"login,omitzero"`
	PublicKey   string `json:"public_key,omitzero"`
	Certificate string `json:"certificate,omitzero"`
	Workdir     string `json:"workdir,omitzero"`
	Sealed      []byte `json:"sealed"` // the private key or the token

	AddedAt   time.Time `json:"added_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	WarnedAt  time.Time `json:"warned_at,omitzero"` // of that, most lately
}

// Seat returns the seat that it opens.
func (c *Credential) Seat() Seat { return Seat{c.Owner, c.Name} }

// Expired reports whether its time is up.
func (c *Credential) Expired(now time.Time) bool {
	return !c.ExpiresAt.IsZero() && !now.Before(c.ExpiresAt)
}

// ExpiryWarnings are how long before a credential expires its owner is told.
var ExpiryWarnings = []time.Duration{7 * Day, Day, time.Hour, 0}

// NextWarning returns when its owner is next to be told that it expires, or zero for never.
func (c *Credential) NextWarning() time.Time {
	for _, notice := range ExpiryWarnings {
		if at := c.ExpiresAt.Add(-notice); !c.ExpiresAt.IsZero() && at.After(c.WarnedAt) {
			return at
		}
	}
	return time.Time{}
}
