package intake

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

func TestURLsBecomeTransfers(t *testing.T) {
	for arg, want := range map[string]model.Transfer{
		"https://h.test/a%20b.csv?next=https://x": {URL: "https://h.test/a%20b.csv?next=https://x", Path: "a b.csv"},
		"d/page=http://h.test/?a=http://x":        {URL: "http://h.test/?a=http://x", Path: "d/page"},
		"s3://bucket/year=2026/":                  {URL: "s3://bucket/year=2026/", Path: "year=2026", Folder: true},
		"s3://bucket/":                            {URL: "s3://bucket/", Path: "bucket", Folder: true},
		".=file:///data/":                         {URL: "file:///data/", Path: ".", Folder: true},
	} {
		spec := &model.Spec{Inputs: []string{"a=b", arg}}
		if err := takeTransfers(spec); err != nil || !cmp.Equal(spec.Downloads, []model.Transfer{want}) || !cmp.Equal(spec.Inputs, []string{"a=b"}) {
			t.Errorf("--in %s: got %+v and %q, %v", arg, spec.Downloads, spec.Inputs, err)
		}
	}
}

func TestBadURLsAreRefused(t *testing.T) {
	for _, c := range []struct{ in, out, want string }{
		{in: "ftp://me:SECRET@h.test/a", want: "starts with http://"},
		{in: "s3://id:SECRET@bucket/a", want: "s3://BUCKET/KEY"},
		{in: "https:///a?SECRET", want: "https://HOST/PATH"},
		{in: "https://h.test/?SECRET", want: "NAME=URL"},
		{in: "https://h.test/%2e%2e", want: "no name inside"},
		{in: "../a=s3://bucket/a", want: "no name inside"},
		{in: "a s3://bucket/a", want: "would both be a"},
		{out: "s3://bucket/a", want: "--out NAME=URL"},
		{out: "/etc/*=s3://bucket/a/", want: "inside the job's folder"},
		{out: "a=s3://bucket/a b=s3://bucket/a", want: "given twice"},
	} {
		err := takeTransfers(&model.Spec{SubmitDir: "/", Inputs: strings.Fields(c.in), Outputs: strings.Fields(c.out)})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
