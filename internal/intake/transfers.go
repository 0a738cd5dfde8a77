package intake

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/remote"
	"github.com/berth/berth/internal/stage"
)

// namedURL is URL or NAME=URL. It prefers the first, since a query may hold another URL.
var namedURL = regexp.MustCompile(`(?s)^(?:(.*?)=)??([A-Za-z][A-Za-z0-9+.-]*://.*)$`)

// takeTransfers moves the inputs and outputs that are URLs to the spec's transfers.
func takeTransfers(spec *model.Spec) (err error) {
	if spec.Inputs, spec.Downloads, err = splitURLs("in", spec.Inputs, spec.Downloads); err != nil {
		return err
	}
	if spec.Outputs, spec.Uploads, err = splitURLs("out", spec.Outputs, spec.Uploads); err != nil {
		return err
	}
	inS3 := func(t model.Transfer) bool { return strings.HasPrefix(strings.ToLower(t.URL), "s3:") }
	if slices.ContainsFunc(slices.Concat(spec.Downloads, spec.Uploads), inS3) {
		spec.StoreEnv, spec.SubmitEnv = remote.Access(spec.SubmitEnv)
	}
	return validateTransfers(spec)
}

func splitURLs(flag string, args []string, transfers []model.Transfer) (paths []string, _ []model.Transfer, err error) {
	for _, arg := range args {
		m := namedURL.FindStringSubmatch(arg)
		if m == nil {
			paths = append(paths, arg)
			continue
		}
		t := model.Transfer{Path: m[1], URL: m[2]}
		u, err := remote.Parse(t.URL)
		if err != nil {
			return nil, nil, model.Invalidf("--%s %s: %v", flag, remote.Redact(t.URL), err)
		}
		t.Folder = strings.HasSuffix(u.Path, "/")
		if flag == "in" && strings.HasPrefix(u.Scheme, "http") { // such a URL is a page
			if t.Path == "" && !t.Folder {
				_, t.Path = path.Split(u.Path)
			}
			t.Folder = false
		} else if flag == "in" {
			t.Path = cmp.Or(t.Path, path.Base(u.Host+u.Path))
		}
		if t.Path == "" {
			return nil, nil, model.Invalidf("--%s %s: say what it is in the job's folder, as in --%[1]s NAME=URL", flag, remote.Redact(t.URL))
		}
		t.Path = path.Clean(t.Path)
		transfers = append(transfers, t)
	}
	return paths, transfers, nil
}

func validateTransfers(spec *model.Spec) error {
	names, targets := map[string]bool{}, map[string]bool{}
	for _, input := range spec.Inputs {
		_, name := stage.Locate(spec.SubmitDir, input)
		names[name] = true
	}
	for _, t := range spec.Downloads {
		if !filepath.IsLocal(t.Path) || t.Path == "." && !t.Folder || strings.ContainsRune(t.Path, 0) {
			return model.Invalidf("--in %s: %q is no name inside the job's folder; give one, as in --in NAME=URL", remote.Redact(t.URL), t.Path)
		}
		if t.Path != "." && names[t.Path] {
			return model.Invalidf("--in %s and another input would both be %s in the job's folder; rename it, as in --in NAME=URL", remote.Redact(t.URL), t.Path)
		}
		names[t.Path] = true
	}
	for _, t := range spec.Uploads {
		if err := validateGlob(t.Path); err != nil {
			return err
		}
		if !t.Folder && !t.OfTask && spec.Array != nil {
			return model.Invalidf("--out %s holds one file, and an array's tasks would overwrite it; end a folder's URL with /", remote.Redact(t.URL))
		}
		if !t.Folder && targets[t.URL] {
			return model.Invalidf("--out %s is given twice, and holds one file; end a folder's URL with /", remote.Redact(t.URL))
		}
		targets[t.URL] = true
	}
	return nil
}
