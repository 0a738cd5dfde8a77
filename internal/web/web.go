// Package web is the dashboard. It knows the broker only through package client, and so can do nothing that its
// user could not do with the API. Its pages are whole without scripts; one script keeps them live.
package web

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

//go:embed pages/*.html static
var files embed.FS

// templates has each page, by name. They are parsed when a page is first shown, since most processes show none.
var templates = sync.OnceValue(func() map[string]*template.Template {
	common := template.Must(template.New("").Funcs(functions).ParseFS(files, "pages/_*.html"))
	names, _ := fs.Glob(files, "pages/[^_]*.html")
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(common.Clone()).ParseFS(files, name))
	}
	return all
})

// visit is one request of somebody who has signed in.
type visit struct {
	*client.Client
	r *http.Request
	// Zone is the browser's, and Now is in it.
	Zone *time.Location
	Now  time.Time
	// Shared is set where there is a session to end, and Banner is said at the top of every page.
	Shared bool
	Banner string
}

// page is what a template gets.
type page[Data any] struct {
	*visit
	Title, Section string
	Data           Data
}

// entrance lets a request in. It answers itself if it does not.
type entrance func(http.ResponseWriter, *http.Request) *visit

func routes(enter entrance) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(files))
	handle := func(pattern string, serve func(*visit, http.ResponseWriter) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if v := enter(w, r); v != nil {
				if err := serve(v, w); err != nil {
					v.fail(w, err)
				}
			}
		})
	}
	handle("GET /{$}", (*visit).overview)
	handle("GET /jobs", (*visit).jobs)
	handle("GET /jobs/{id}", (*visit).job)
	handle("GET /jobs/{id}/output", (*visit).output)
	handle("POST /jobs/{id}/cancel", (*visit).cancelJob)
	handle("GET /slots", (*visit).slots)
	handle("GET /slots/{id}", (*visit).slot)
	handle("POST /slots/{id}/cancel", (*visit).cancelSlot)
	handle("GET /sites", (*visit).sites)
	handle("GET /sites/waits", (*visit).waits)
	handle("GET /usage", (*visit).usage)
	handle("GET /book", (*visit).bookingForm)
	handle("POST /book", (*visit).quote)
	handle("POST /quotes/{id}/accept", (*visit).accept)
	handle("/", func(*visit, http.ResponseWriter) error { return model.ErrNotFound })
	return mux
}

// protect keeps other sites from posting to the dashboard, from framing it, and from running anything in it.
func protect(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
		next.ServeHTTP(w, r)
	})
}

func newVisit(c *client.Client, r *http.Request) *visit {
	v := &visit{Client: c, r: r, Zone: time.Local}
	if cookie, err := r.Cookie("berth-zone"); err == nil {
		name, _ := url.QueryUnescape(cookie.Value)
		if zone, err := time.LoadLocation(name); err == nil && name != "" {
			v.Zone = zone
		}
	}
	v.Now = time.Now().In(v.Zone)
	return v
}

func show[Data any](v *visit, w http.ResponseWriter, status int, name, title, section string, data Data) error {
	var text bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&text, "layout", page[Data]{v, title, section, data}); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(text.Bytes()) // the browser may have gone
	return nil
}

func (v *visit) fail(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	if problem, ok := errors.AsType[*client.Error](err); ok {
		status = problem.Status
	} else if errors.Is(err, model.ErrNotFound) {
		status, err = http.StatusNotFound, errors.New("there is no such page")
	}
	if status == http.StatusUnauthorized && v.Shared {
		http.Redirect(w, v.r, "/sign-in", http.StatusSeeOther)
	} else if failed := show(v, w, status, "error", http.StatusText(status), "", err.Error()); failed != nil {
		http.Error(w, failed.Error(), http.StatusInternalServerError)
	}
}

func (v *visit) goTo(w http.ResponseWriter, path string, err error) error {
	if err == nil {
		http.Redirect(w, v.r, path, http.StatusSeeOther)
	}
	return err
}
