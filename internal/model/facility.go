package model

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
}

// Quotas are those of a facility, by name.
type Quotas struct{ Users, Projects map[string]Quota }
