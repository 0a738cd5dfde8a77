package client

import (
	"context"
	"io"
	"net/http"
)

// Upload is files that the broker holds for a job to come.
type Upload struct {
	ID    string `json:"id" doc:"It lasts for a day, and then for as long as a job that names it"`
	Bytes int64  `json:"size_bytes"`
}

// Upload sends a tar archive of files and folders, for [JobSpec.Upload].
func (c *Client) Upload(ctx context.Context, archive io.Reader) (Upload, error) {
	return call[Upload](ctx, c, http.MethodPost, "/uploads", &body{"application/x-tar", io.NopCloser(archive)})
}

// Results returns a tar archive of the outputs that the broker holds for a job. The caller closes it.
func (c *Client) Results(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, jobPath(id)+"/results", nil)
}
