package remote

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// Parse reads a URL of a kind that the package serves. Its errors do not repeat the URL.
func Parse(raw string) (*url.URL, error) {
	scheme, rest, _ := strings.Cut(raw, "://")
	switch scheme = strings.ToLower(scheme); scheme {
	case "s3": // a key is taken as it is written, as S3's own tools take it
		bucket, key, _ := strings.Cut(rest, "/")
		if s3utils.CheckValidBucketName(bucket) != nil || strings.Contains(bucket, ":") {
			return nil, errors.New("want s3://BUCKET/KEY, with the credentials in AWS_ variables or in ~/.aws")
		}
		return &url.URL{Scheme: scheme, Host: bucket, Path: "/" + key}, nil
	case "http", "https":
		if u, err := url.Parse(raw); err == nil && u.Hostname() != "" {
			return u, nil
		}
		return nil, fmt.Errorf("want %s://HOST/PATH, with any %% that is no escape written as %%25", scheme)
	case "file":
		if u, err := url.Parse(raw); err == nil && (u.Host == "" || u.Host == "localhost") && path.IsAbs(u.Path) {
			return u, nil
		}
		return nil, errors.New("want file:///PATH, with three slashes")
	}
	return nil, errors.New("want a URL that starts with http://, https://, s3:// or file://")
}

// Redact returns a URL without the parts that may be secret: its user, password, query and fragment.
func Redact(raw string) string {
	const hidden = "***"
	scheme, rest, _ := strings.Cut(raw, "://")
	if u, err := url.Parse(raw); err == nil && u.User != nil {
		u.User = nil
		rest = hidden + "@" + strings.TrimPrefix(u.String(), u.Scheme+"://")
	} else if err != nil && strings.Contains(rest, "@") {
		rest = hidden // there is no telling where the password ends
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i+1] + hidden
	}
	return scheme + "://" + rest
}

// below returns the URL of a file in a folder, or the URL itself for no name.
func below(u *url.URL, name string) *url.URL {
	if name == "" {
		return u
	}
	child := *u
	child.Path, child.RawPath = strings.TrimSuffix(u.Path, "/")+"/"+name, ""
	return &child
}
