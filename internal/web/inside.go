package web

import (
	"io"
	"net/http"
)

// inside makes requests of a handler in this process, as if they came from an address.
type inside struct {
	handler http.Handler
	from    string
}

func (in inside) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.RemoteAddr = in.from; r.Body == nil {
		r.Body = http.NoBody
	}
	body, pipe := io.Pipe()
	w := &piped{PipeWriter: pipe, answer: &http.Response{Header: http.Header{}, Body: body}, begun: make(chan struct{})}
	go func() {
		defer func() {
			if w.WriteHeader(http.StatusOK); recover() != nil { // as a server would, it cuts the answer short
				pipe.CloseWithError(io.ErrUnexpectedEOF)
			}
			pipe.Close()
		}()
		in.handler.ServeHTTP(w, r)
	}()
	<-w.begun
	return w.answer, nil
}

type piped struct {
	*io.PipeWriter
	answer *http.Response
	begun  chan struct{}
}

func (p *piped) Header() http.Header { return p.answer.Header }

func (p *piped) WriteHeader(status int) {
	if p.answer.StatusCode == 0 {
		p.answer.StatusCode, p.answer.Status = status, http.StatusText(status)
		close(p.begun)
	}
}

func (p *piped) Write(data []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	return p.PipeWriter.Write(data)
}
