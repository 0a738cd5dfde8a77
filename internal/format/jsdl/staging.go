package jsdl

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/remote"
)

// maxStaged bounds the files that the jobs of one document stage.
const maxStaged = 10_000

func (r *reader) readStaging(t *task, description *xmldoc.Node) error {
	for _, staging := range description.All("DataStaging") {
		staging.Skip("DeleteOnTermination", "HandleAsArchive") // Berth tidies the job's folder
		file := staging.Child("FileName")
		name := path.Clean(file.Text())
		switch system := staging.Child("FilesystemName"); {
		case file.Text() == "":
			r.refuse(staging, "this DataStaging has no FileName")
			continue
		case slices.Contains(strings.Split(name, "/"), ".."):
			return file.Errorf("FileName %.200q leads out of the job's folder; want a name inside it", file.Text())
		case !filepath.IsLocal(name):
			r.refuse(file, "FileName %.200q is not in the job's folder; want a name inside it", file.Text())
		case system != nil:
			r.refuse(system, "Berth knows no file system %.40q; stage the file in the job's folder", system.Text())
		}
		if flag := staging.Child("CreationFlag"); flag != nil && !strings.EqualFold(flag.Text(), "overwrite") && staging.Peek("Target") != nil {
			r.refuse(flag, "CreationFlag %.20s: Berth replaces a target that is there; want overwrite", flag.Text())
		}
		if inline := staging.Child("InlineData"); inline != nil {
			staging.Skip("Source")
			t.in = append(t.in, model.Transfer{Path: name, Content: []byte(inline.Text() + "\n")})
		} else if source := staging.Child("Source"); source != nil {
			r.readEnd(source, name, &t.in, &t.localIn)
		}
		if target := staging.Child("Target"); target != nil {
			r.readEnd(target, name, &t.out, &t.localOut)
		}
	}
	return nil
}

// readEnd reads a Source or a Target. With no URI, that is the file of the same name where the job is submitted.
func (r *reader) readEnd(end *xmldoc.Node, name string, far *[]model.Transfer, near *[]string) {
	uri := end.Child("URI")
	if uri.Text() == "" || path.Clean(uri.Text()) == name {
		*near = append(*near, name)
		return
	}
	address := uri.Text()
	if rest, ok := strings.CutPrefix(address, "file:/"); ok && !strings.HasPrefix(rest, "/") {
		address = "file:///" + rest
	}
	u, err := remote.Parse(address)
	if err != nil {
		scheme, _, _ := strings.Cut(address, ":")
		r.refuse(uri, "the %s of %.80s is at %.20q, which Berth can't reach: %v", end.Name, name, scheme, err)
		return
	}
	*far = append(*far, model.Transfer{URL: address, Path: name, Folder: strings.HasSuffix(u.Path, "/") && (end.Is("Target") || !strings.HasPrefix(u.Scheme, "http"))})
}
