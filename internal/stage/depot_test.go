package stage

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/remote"
)

func TestInputsAreDownloadedOnceForAllBids(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "request ", requests.Add(1)) }))
	defer server.Close()
	folder, dir := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, "a"), []byte("on disk"), 0o600))
	spec := &model.Spec{Downloads: []model.Transfer{
		{URL: server.URL, Path: "web"}, {Content: []byte("inline"), Path: "text"}, {URL: "file://" + folder + "/", Path: "d", Folder: true},
	}}
	bid := func(d *Depot) {
		inputs, err := d.Download(t.Context(), model.LocalUser, 1, spec)
		if err != nil {
			t.Error(err)
			return
		}
		for path, want := range map[string]string{inputs[0].Source: "request 1", inputs[1].Source: "inline", inputs[2].Source + "/a": "on disk"} {
			if got, err := os.ReadFile(path); string(got) != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		}
	}
	depot := &Depot{Dir: dir, Client: remote.New()}
	var bids sync.WaitGroup
	for range 3 {
		bids.Go(func() { bid(depot) })
	}
	bids.Wait()
	bid(&Depot{Dir: dir, Client: remote.New()}) // after a restart
	if n := requests.Load(); n != 1 {
		t.Errorf("the server had %d requests", n)
	}
}
