package model

import "strings"

// Transfer is a copy between a URL and the job's folder, which the broker makes.
type Transfer struct {
	// URL is http, https, s3 or file. It may hold a secret, so it is never shown as it is. An input
	// with none is its Content.
	URL     string `json:"url,omitzero"`
	Content []byte `json:"content,omitzero"`
	// Path lies inside the job's folder. That of an output may be a glob.
	Path string `json:"path"`
	// Folder is set when the URL stands for all that is under it.
	Folder bool `json:"folder,omitzero"`
	// OfTask is set for an output of one task of an array, which the others lack.
	OfTask bool `json:"of_task,omitzero"`
}

// HasInputs reports whether anything is copied into the job's folder.
func (s *Spec) HasInputs() bool { return len(s.Inputs)+len(s.Downloads) > 0 }

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// LiteralGlob returns the glob that matches only that name.
func LiteralGlob(name string) string { return globEscaper.Replace(name) }
