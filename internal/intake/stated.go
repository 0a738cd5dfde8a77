package intake

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/batch"
)

// takeStated gives the flags that were left out what a file states in their place.
func takeStated(in *client.JobSpec, file *batch.File, settings config.Config, now time.Time) (notices []string) {
	s, name := file.Stated, in.Script.Name
	in.Security, in.OS = cmp.Or(in.Security, file.Spec.Security), cmp.Or(in.OS, file.Spec.OS)
	in.Credential, in.Require = cmp.Or(in.Credential, s.Credential), cmp.Or(in.Require, s.Require)
	if _, known := settings.Quotas.Projects[s.Project]; known || s.Project == "" {
		in.Project = cmp.Or(in.Project, s.Project)
	} else if in.Project == "" {
		notices = append(notices, fmt.Sprintf("%s: no project is called %.80q, so it is charged to none", name, s.Project))
	}
	notices = append(notices, takeHosts(in, name, s.Hosts, settings)...)
	if in.Slot != "" { // the rest was settled when that was booked
		return notices
	}
	in.Pool, in.Prefer, in.Budget = cmp.Or(in.Pool, s.Pool), cmp.Or(in.Prefer, s.Prefer), cmp.Or(in.Budget, s.Budget)
	if timeFlag(*in) == "" {
		if in.At = s.At; s.At.IsZero() && s.NotBefore.After(now) {
			in.NotBefore = s.NotBefore
		}
		if s.At.IsZero() && s.Within > 0 {
			in.By, in.BestEffort = cmp.Or(in.NotBefore, now).Add(s.Within), in.BestEffort || s.Confidence+in.Confidence == 0
		}
	}
	if !in.At.IsZero() || !in.By.IsZero() {
		in.Confidence = cmp.Or(in.Confidence, s.Confidence)
		return notices
	}
	if in.Policy = cmp.Or(in.Policy, s.Policy); s.Confidence > 0 {
		notices = append(notices, name+": the confidence is left out, since there is no set time; add a TimeOut, or --by")
	}
	return notices
}

// takeHosts keeps a request to those of a file's hosts that are sites, unless the flags name some.
func takeHosts(in *client.JobSpec, file string, hosts []string, settings config.Config) []string {
	if len(in.Sites) > 0 {
		return nil
	}
	var unknown []string
	for _, host := range hosts {
		if slices.ContainsFunc(settings.Sites, func(s config.Site) bool { return s.Called(host) }) {
			in.Sites = append(in.Sites, host)
		} else {
			unknown = append(unknown, host)
		}
	}
	if unknown == nil {
		return nil
	}
	outcome := "only the other CandidateHosts may serve it"
	if len(in.Sites) == 0 {
		outcome = "CandidateHosts is left out and any site may serve it"
	}
	return []string{fmt.Sprintf("%s: no site is called %.80q, so %s", file, strings.Join(unknown, ", "), outcome)}
}
