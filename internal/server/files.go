package server

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

const tarType = "application/x-tar"

// Stream is a body that is read as it arrives.
type Stream struct {
	body io.Reader
	size int64 // 0 if it is not stated
}

// Resolve implements [huma.Resolver].
func (in *Stream) Resolve(ctx huma.Context) []error {
	in.body = ctx.BodyReader()
	in.size, _ = strconv.ParseInt(ctx.Header("Content-Length"), 10, 64)
	return nil
}

// streamed documents that an operation makes something of a Stream.
func streamed(op huma.Operation, mediaType string) huma.Operation {
	op.RequestBody, op.MaxBodyBytes = &huma.RequestBody{Content: map[string]*huma.MediaType{mediaType: {}}}, -1
	return created(op)
}

// consume has take read a stream of at most so many bytes.
func consume[Out any](in *Stream, limit int64, take func(io.Reader) (Out, error)) (out Out, err error) {
	if in.size > limit {
		return out, &http.MaxBytesError{Limit: limit}
	}
	if out, err = take(http.MaxBytesReader(nil, io.NopCloser(in.body), limit)); err != nil {
		_, _ = io.CopyN(io.Discard, in.body, maxSubmission) // a client that is still sending might miss the answer
	}
	return out, err
}

// download registers an operation that answers with the bytes that a function writes.
func download[In any](api huma.API, op huma.Operation, mediaType string, open func(context.Context, *In) (func(io.Writer) error, error)) {
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{mediaType: {}}}}
	huma.Register(api, op, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		write, err := open(ctx, in)
		if err != nil {
			return nil, problem(err)
		}
		return &huma.StreamResponse{Body: func(response huma.Context) {
			response.SetHeader("Content-Type", mediaType)
			response.SetHeader("X-Content-Type-Options", "nosniff")
			if write(flusher{response.BodyWriter()}) != nil {
				panic(http.ErrAbortHandler) // so that the client can tell this from the end
			}
		}}, nil
	})
}

func (s *server) fileRoutes(api huma.API) {
	route(api, streamed(operation(http.MethodPost, "/uploads", "upload", "Send the inputs of a job, as a tar archive"), tarType),
		func(ctx context.Context, in *struct{ Stream }) (client.Upload, error) {
			return consume(&in.Stream, s.daemon.UploadLimit(owner(ctx)), func(r io.Reader) (client.Upload, error) { return s.daemon.Upload(ctx, owner(ctx), r) })
		})
	download(api, operation(http.MethodGet, "/jobs/{id}/results", "getResults", "Fetch the outputs that are held for a job, as a tar archive"), tarType,
		func(ctx context.Context, in *JobPath) (func(io.Writer) error, error) {
			id, err := model.ParseJobID(in.ID)
			if err != nil {
				return nil, err
			}
			return s.daemon.Results(ctx, owner(ctx), id)
		})
}
