package remote

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/platform"
)

// bucket is a place in S3.
type bucket struct {
	client *minio.Client
	url    *url.URL
	remedy string // for a refusal
}

func openBucket(policy allow.Policy, u *url.URL, env platform.Env, transport http.RoundTripper) (store, error) {
	a, lent, err := accountFor(policy, env)
	if err != nil {
		return nil, err
	}
	if a.endpoint != "" && !lent { // a host of the user's choosing
		transport = policy.Transport(transport)
	}
	host, options := "s3.amazonaws.com", minio.Options{
		Creds: credentials.NewStaticV4(a.id, a.secret, a.token), Secure: true, Transport: transport, MaxRetries: 1,
	}
	if a.endpoint != "" { // without one, the library asks Amazon for the bucket's region
		e, err := url.Parse(a.endpoint)
		if err != nil || e.Scheme != "http" && e.Scheme != "https" || e.Host == "" || strings.Trim(e.Path, "/") != "" {
			return nil, errors.New("the S3 endpoint (AWS_ENDPOINT_URL, or the profile's endpoint_url) is wrong: want http(s)://HOST[:PORT]")
		}
		host, options.Secure, options.Region = e.Host, e.Scheme == "https", a.region
	}
	b := bucket{url: u, remedy: "check the credentials in " + a.origin}
	if a.id == "" {
		b.remedy = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	}
	b.client, err = minio.New(host, &options)
	return b, err
}

func (b bucket) key(name string) string { return below(b.url, name).Path[1:] }

func (b bucket) explain(err error) error {
	if answer, ok := errors.AsType[minio.ErrorResponse](err); ok && answer.StatusCode >= 300 {
		return statusError(answer.StatusCode, answer.Code, b.remedy)
	}
	return err
}

func (b bucket) stat(ctx context.Context) (int64, error) {
	info, err := b.client.StatObject(ctx, b.url.Host, b.key(""), minio.StatObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return 0, refusef("there is no such object; check the bucket and the key, and end a folder's URL with /")
	}
	return info.Size, b.explain(err)
}

func (b bucket) prefix() string {
	return strings.TrimPrefix(strings.TrimSuffix(b.url.Path, "/")+"/", "/")
}

func (b bucket) list(ctx context.Context, most int) (objects []Object, err error) {
	prefix, found := b.prefix(), false
	for o := range b.client.ListObjectsIter(ctx, b.url.Host, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if o.Err != nil {
			return nil, b.explain(o.Err)
		}
		if found = true; !strings.HasSuffix(o.Key, "/") { // which only marks a folder
			objects = append(objects, Object{strings.TrimPrefix(o.Key, prefix), o.Size})
		}
		if len(objects) >= most {
			break
		}
	}
	if !found && ctx.Err() == nil {
		return nil, refusef("there are no objects under it; check the prefix")
	}
	return objects, ctx.Err() // a listing that is cut short ends with no error of its own
}

func (b bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.url.Host, b.key(name), minio.GetObjectOptions{})
	return body, b.explain(err)
}

// writable finds a missing bucket and a wrong key. A key that may not list may yet write.
func (b bucket) writable(ctx context.Context) error {
	for o := range b.client.ListObjectsIter(ctx, b.url.Host, minio.ListObjectsOptions{Prefix: b.prefix(), MaxKeys: 1}) {
		if minio.ToErrorResponse(o.Err).Code == minio.AccessDenied {
			return nil
		}
		return b.explain(o.Err)
	}
	return ctx.Err()
}

func (b bucket) put(ctx context.Context, name string, content *io.SectionReader) error {
	_, err := b.client.PutObject(ctx, b.url.Host, b.key(name), content, content.Size(), minio.PutObjectOptions{})
	return b.explain(err)
}
