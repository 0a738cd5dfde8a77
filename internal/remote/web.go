package remote

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// web is a place on a web server.
type web struct {
	url    *url.URL
	client *http.Client
}

func (w web) request(ctx context.Context, method, name string) *http.Request {
	return (&http.Request{Method: method, URL: below(w.url, name), Header: http.Header{"User-Agent": {"berth"}}}).WithContext(ctx)
}

func (w web) do(r *http.Request) (*http.Response, error) {
	resp, err := w.client.Do(r)
	if err != nil {
		return nil, err
	}
	empty := resp.StatusCode == http.StatusRequestedRangeNotSatisfiable && r.Header.Get("Range") != ""
	if resp.StatusCode/100 != 2 && !empty {
		resp.Body.Close()
		return nil, statusError(resp.StatusCode, http.StatusText(resp.StatusCode), "check that the URL gives access, and has not expired")
	}
	return resp, nil
}

// stat asks for one byte, because a URL that is signed for GET refuses HEAD.
func (w web) stat(ctx context.Context) (int64, error) {
	r := w.request(ctx, http.MethodGet, "")
	r.Header.Set("Range", "bytes=0-0")
	resp, err := w.do(r)
	if err != nil {
		return 0, err
	}
	resp.Body.Close()
	size := resp.ContentLength
	if resp.StatusCode != http.StatusOK {
		_, total, _ := strings.Cut(resp.Header.Get("Content-Range"), "/")
		size, _ = strconv.ParseInt(total, 10, 64)
	}
	return max(size, 0), nil
}

func (web) list(context.Context, int) ([]Object, error) {
	return nil, refusef("a web server can't list a folder; name each file")
}

func (w web) open(ctx context.Context, name string) (io.ReadCloser, error) {
	resp, err := w.do(w.request(ctx, http.MethodGet, name))
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

func (web) writable(context.Context) error { return nil }

func (w web) put(ctx context.Context, name string, content *io.SectionReader) error {
	r := w.request(ctx, http.MethodPut, name)
	if r.ContentLength = content.Size(); r.ContentLength > 0 {
		r.GetBody = func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(content, 0, content.Size())), nil
		}
		r.Body = io.NopCloser(content)
	}
	resp, err := w.do(r)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
