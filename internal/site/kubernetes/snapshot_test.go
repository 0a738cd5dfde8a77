package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/berth/berth/internal/model"
)

// paged returns a client of an API server that lists these objects, by resource, one to a page. It counts the requests.
func paged(t *testing.T, objects map[string][]string) (*client, map[string]int) {
	t.Helper()
	asked := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind := filepath.Base(r.URL.Path)
		asked[kind]++
		at, _ := strconv.Atoi(r.FormValue("continue"))
		items, next := objects[kind][at:], ""
		if len(items) > 1 {
			items, next = items[:1], strconv.Itoa(at+1)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ThingList","metadata":{"continue":%q},"items":[%s]}`, next, strings.Join(items, ""))
	}))
	t.Cleanup(server.Close)
	api, err := dynamic.NewForConfig(&rest.Config{Host: server.URL, QPS: -1})
	must(t, err)
	return &client{Interface: api}, asked
}

func tagged(tag, status string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"labels":{%q:%[1]q}},"status":{%[3]s}}`, tag, tagLabel, status)
}

func TestEveryPageOfAListingIsRead(t *testing.T) {
	c, asked := paged(t, map[string][]string{
		"jobs": {tagged("resumed", ""), tagged("adrift", ""), tagged("new", ""), tagged("newer", "")},
		"pods": {tagged("resumed", `"phase":"Pending"`), tagged("resumed", `"phase":"Failed"`), tagged("adrift", `"phase":"Unknown"`)},
	})
	entries, err := c.entries(t.Context(), "team")
	must(t, err)
	got := map[string]model.Phase{}
	for _, e := range entries {
		got[e.Tag] = e.Phase
	}
	want := map[string]model.Phase{"resumed": model.PhaseWaiting, "adrift": model.PhaseUnclear, "new": model.PhaseWaiting, "newer": model.PhaseWaiting}
	if !maps.Equal(got, want) || asked["events"] != 1 {
		t.Errorf("got %v after the requests %v, want %v", got, asked, want)
	}
}

func TestAPodTakesTheMostThatItNeedsAtOneTime(t *testing.T) {
	cores := func(n string) string { return `"resources":{"requests":{"cpu":"` + n + `"}}` }
	for spec, want := range map[string]int64{
		`"containers":[{` + cores("1") + `},{` + cores("500m") + `}],"overhead":{"cpu":"250m"}`:                1750,
		`"containers":[{` + cores("1") + `}],"initContainers":[{` + cores("4") + `}]`:                          4000,
		`"containers":[{` + cores("1") + `}],"initContainers":[{"restartPolicy":"Always",` + cores("2") + `}]`: 3000,
		`"containers":[{}],` + cores("8"): 8000,
	} {
		var p pod
		must(t, json.Unmarshal([]byte(`{"spec":{`+spec+`}}`), &p))
		if got, _ := p.requests(); got != want {
			t.Errorf("%s takes %d millicores, want %d", spec, got, want)
		}
	}
}
