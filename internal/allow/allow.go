// Package allow says which URLs and paths the broker may read and write for whom.
//
// Whatever a user names goes through their [Policy] each time that it is used, and not only when it is
// submitted. Requests go through [Policy.Transport], so that redirects are checked too.
package allow

import (
	"fmt"

	"github.com/berth/berth/internal/model"
)

// userMark stands for the user's name in a rule.
const userMark = "{user}"

// Rules are what the operator allows the users on the network. The zero value allows nothing.
type Rules struct {
	URLs  []Prefix
	Paths []string // from [ParseFolder]
	// LendS3 lets those who bring no keys use the broker's own, for the s3 URLs that they are allowed.
	LendS3 bool
	// Own are the broker's folders. A rule that would reach into one is void.
	Own []string
}

// Policy is what the broker may do for one user. The zero value allows nothing.
type Policy struct {
	rules Rules
	owner string
	free  bool
}

// Anything is the policy of the broker's own account.
var Anything = Policy{owner: model.LocalUser, free: true}

// For returns the policy of an owner.
func (r Rules) For(owner string) Policy {
	if owner == model.LocalUser {
		return Anything
	}
	return Policy{rules: r, owner: owner}
}

// Confined reports whether the policy is that of a user on the network.
func (p Policy) Confined() bool { return !p.free }

// LendsS3 reports whether the user may borrow the broker's way into S3.
func (p Policy) LendsS3() bool { return p.rules.LendS3 }

// Error is a refusal. It holds no password and no query.
type Error struct {
	What    string // the URL or the path
	Setting string // that would allow it
}

func (e *Error) Error() string {
	return fmt.Sprintf("this server may not use %s for you; ask its operator to list it under %s", e.What, e.Setting)
}
