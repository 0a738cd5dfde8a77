package remote

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/allow"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails wants an error that says so, and keeps the secret.
func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v, want an error with %q and no secret", err, want)
	}
}

func TestRedact(t *testing.T) {
	for raw, want := range map[string]string{
		"https://h.test/a@b/c":               "https://h.test/a@b/c",
		"https://h.test/a?sig=SECRET":        "https://h.test/a?***",
		"https://me:SECRET@h.test/a?x@y#z":   "https://***@h.test/a?***",
		"s3://id:SEC/RET@bucket/key":         "s3://***",
		"https://h.test/100%?token=SECRET#a": "https://h.test/100%?***",
	} {
		if got := Redact(raw); got != want {
			t.Errorf("Redact(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestWeb(t *testing.T) {
	var cuts, barred atomic.Int32
	puts := make(chan string, 1)
	unencrypted := httptest.NewServer(http.NotFoundHandler())
	defer unencrypted.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /file", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "content", r.Referer()) })
	mux.HandleFunc("PUT /file", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		puts <- string(body)
	})
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "7")
		fmt.Fprint(w, "content"[:min(3*cuts.Add(1), 7)])
	})
	mux.HandleFunc("/private", func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusForbidden) })
	mux.HandleFunc("/barred", func(http.ResponseWriter, *http.Request) { barred.Add(1) })
	mux.Handle("/moved", http.RedirectHandler("/file", http.StatusFound))
	mux.Handle("/kept", http.RedirectHandler("/file", http.StatusTemporaryRedirect))
	mux.Handle("/detour", http.RedirectHandler("/barred", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/down", http.RedirectHandler(unencrypted.URL+"/?SECRET", http.StatusFound))
	server := httptest.NewTLSServer(mux)
	defer server.Close()

	var rules allow.Rules
	for _, path := range []string{"/file", "/moved", "/cut", "/private", "/missing", "/detour", "/loop", "/down", "/kept"} {
		prefix, err := allow.ParsePrefix(server.URL + path)
		must(t, err)
		rules.URLs = append(rules.URLs, prefix)
	}
	c := New()
	trusting, _ := server.Client().Transport.(*http.Transport)
	c.pause, c.transport.TLSClientConfig = 0, trusting.TLSClientConfig
	at := func(path string) *Place {
		p, err := c.Open(rules.For("u1"), server.URL+path+"?sig=SECRET", nil)
		must(t, err)
		return p
	}

	var file string
	for _, path := range []string{"/file", "/moved", "/cut"} {
		file = filepath.Join(t.TempDir(), "file")
		must(t, at(path).Get(t.Context(), "", file))
		if got, _ := os.ReadFile(file); string(got) != "content" {
			t.Errorf("%s gave %q", path, got)
		}
	}
	for path, want := range map[string]string{
		"/private": "403 Forbidden", "/missing": "404 Not Found", "/detour": "allow.urls", "/loop": "redirects more", "/down": "not encrypted",
	} {
		fails(t, at(path).Get(t.Context(), "", file), want)
	}
	if barred.Load() > 0 {
		t.Error("a URL that is not allowed was requested")
	}
	must(t, at("/kept").Put(t.Context(), "", file))
	if got := <-puts; got != "content" {
		t.Errorf("the server got %q", got)
	}
	fails(t, at("/moved").Put(t.Context(), "", file), "give that URL")

	stranger, err := New().Open(allow.Anything, server.URL+"/file?SECRET", nil)
	must(t, err)
	_, err = stranger.Objects(t.Context(), false, 1)
	fails(t, err, "certificate")
}

// SeaweedFS cleans such keys, and Amazon does not.
func TestKeysCannotLeaveTheFolder(t *testing.T) {
	for _, key := range []string{"../x", "/x", "a/../../x", "a/../x", "."} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "<ListBucketResult><Contents><Key>data/%s</Key></Contents></ListBucketResult>", key)
		}))
		p, err := New().Open(allow.Anything, "s3://bucket/data/", []string{"AWS_ENDPOINT_URL=" + server.URL, "AWS_REGION=here"})
		must(t, err)
		_, err = p.List(t.Context(), 10)
		fails(t, err, "no name for a file inside a folder")
		server.Close()
	}
}

func TestAccount(t *testing.T) {
	home := t.TempDir()
	for name, content := range map[string]string{
		"config":      "[profile lab]\nregion=north\nendpoint_url = https://s3.test\ns3 =\n  addressing_style = path\n[profile sso]\nsso_role_name = r",
		"credentials": "\ufeff[default]\r\naws_access_key_id = a\r\naws_secret_access_key = b\r\n[lab]\r\naws_access_key_id\t= c\r\naws_secret_access_key = d#;",
		"broken":      "[default]\nSECRET\n",
	} {
		must(t, Save(filepath.Join(home, ".aws", name), strings.NewReader(content)))
	}
	read := func(env string) (account, error) { return readAccount(append(strings.Fields(env), "HOME="+home)) }
	for env, want := range map[string]string{
		"":                "a b  ",
		"AWS_PROFILE=lab": "c d#; https://s3.test north",
		"AWS_PROFILE=lab AWS_ACCESS_KEY_ID=e AWS_SECRET_ACCESS_KEY=f AWS_REGION=south": "e f https://s3.test south",
	} {
		a, err := read(env)
		if got := strings.Join([]string{a.id, a.secret, a.endpoint, a.region}, " "); err != nil || got != want {
			t.Errorf("with %q: got %q, %v; want %q", env, got, err, want)
		}
	}
	for env, want := range map[string]string{
		"AWS_PROFILE=typo": "has that profile", "AWS_PROFILE=sso": "export-credentials", "AWS_SECRET_ACCESS_KEY=SECRET": "want both",
		"AWS_CONFIG_FILE=" + home + "/.aws/broken": "broken: want",
	} {
		_, err := read(env)
		fails(t, err, want)
	}
}
