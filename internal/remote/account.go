package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/platform"
)

// Access splits a submitter's environment into what S3 needs of it, and all but the keys.
func Access(env platform.Env) (access, rest platform.Env) {
	access = slices.DeleteFunc(slices.Clone(env), func(v string) bool { return !strings.HasPrefix(v, "AWS_") && !strings.HasPrefix(v, "HOME=") })
	return access, env.Without("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SESSION_TOKEN=")
}

// account is a way into S3. With no id it is anonymous.
type account struct {
	id, secret, token string
	origin            string // of those
	endpoint, region  string
}

// Keys returns the way into S3 that an environment leads to as variables alone, which another machine can use.
func Keys(env platform.Env) (platform.Env, error) {
	a, err := readAccount(env)
	keys := platform.Env{
		"AWS_ACCESS_KEY_ID=" + a.id, "AWS_SECRET_ACCESS_KEY=" + a.secret, "AWS_SESSION_TOKEN=" + a.token,
		"AWS_ENDPOINT_URL=" + a.endpoint, "AWS_REGION=" + a.region,
	}
	return slices.DeleteFunc(keys, func(v string) bool { return strings.Index(v, "=") == len(v)-1 }), err
}

// accountFor returns a user's way into S3. That of a user on the network leads to no file here, and is the
// broker's own only if the operator lends it.
func accountFor(policy allow.Policy, env platform.Env) (a account, lent bool, err error) {
	if policy.Confined() {
		env = env.Without("HOME=", "AWS_PROFILE=", "AWS_CONFIG_FILE=", "AWS_SHARED_CREDENTIALS_FILE=")
	}
	if a, err = readAccount(env); err != nil || a.id != "" || a.endpoint != "" || !policy.LendsS3() {
		return a, false, err
	}
	if a, err = readAccount(os.Environ()); err != nil {
		return a, false, errors.New("the server's own way into S3 does not work; bring keys of your own, or tell its operator")
	}
	a.origin = "the server's own settings, or bring your own"
	return a, true, nil
}

// readAccount looks where the AWS command line does: in the variables, and then in the profile. The
// library's own readers would take the broker's variables for the submitter's.
func readAccount(env platform.Env) (account, error) {
	name := cmp.Or(env.Get("AWS_PROFILE"), "default")
	profile := map[string]string{}
	found := false
	for _, f := range []struct{ variable, file, section string }{
		{"AWS_CONFIG_FILE", "config", "profile " + name}, {"AWS_SHARED_CREDENTIALS_FILE", "credentials", name},
	} {
		path := env.Get(f.variable)
		if home := env.Get("HOME"); path == "" && home != "" {
			path = filepath.Join(home, ".aws", f.file)
		}
		keys, err := readSection(path, f.section, name)
		if err != nil {
			return account{}, err
		}
		maps.Copy(profile, keys)
		found = found || keys != nil
	}
	a := account{
		id: env.Get("AWS_ACCESS_KEY_ID"), secret: env.Get("AWS_SECRET_ACCESS_KEY"), token: env.Get("AWS_SESSION_TOKEN"), origin: "the AWS_ variables",
		endpoint: cmp.Or(env.Get("AWS_ENDPOINT_URL_S3"), env.Get("AWS_ENDPOINT_URL"), profile["endpoint_url"]),
		region:   cmp.Or(env.Get("AWS_REGION"), env.Get("AWS_DEFAULT_REGION"), profile["region"]),
	}
	if !found && name != "default" {
		return a, fmt.Errorf("AWS_PROFILE is %q, and neither ~/.aws/config nor ~/.aws/credentials has that profile", name)
	}
	if a.id == "" && a.secret == "" {
		a.id, a.secret, a.token = profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]
		a.origin = fmt.Sprintf("the AWS profile %q", name)
		if cmp.Or(profile["role_arn"], profile["sso_role_name"]) != "" || a.id == "" && profile["credential_process"] != "" {
			return a, fmt.Errorf(`%s has no keys of its own; first run: eval "$(aws configure export-credentials --format env)"`, a.origin)
		}
	}
	if (a.id == "") != (a.secret == "") {
		return a, fmt.Errorf("want both an access key id and a secret access key in %s", a.origin)
	}
	return a, nil
}

// readSection returns the keys under the first of the headings that a file has, or nil.
func readSection(path string, headings ...string) (map[string]string, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	var clean []byte
	err = text.EachLine(path, f, 64<<10, func(line []byte) error {
		clean = append(append(clean, line...), '\n')
		return nil
	})
	if err != nil {
		return nil, err
	}
	file, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true, InsensitiveKeys: true}, clean)
	if err != nil { // which quotes the line, and so perhaps a secret
		return nil, fmt.Errorf("%s: want [PROFILE] headings and NAME = VALUE lines", path)
	}
	for _, heading := range headings {
		if section, err := file.GetSection(heading); err == nil {
			return section.KeysHash(), nil
		}
	}
	return nil, nil
}
