package cli

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/berth/berth/client"
)

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", "@a": "'@a", "\t=a": "' =a", "a,\"b\"\r\n": "a,\"b\"  ", "a-b": "a-b",
	} {
		var out strings.Builder
		if err := writeUsageCSV(&out, client.Usage{By: []string{"user"}, Rows: []client.UsageRow{{User: &name}}}); err != nil {
			t.Fatal(err)
		}
		if rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll(); err != nil || rows[1][0] != want {
			t.Errorf("%q: got %q, %v; want %q", name, rows, err, want)
		}
	}
}
