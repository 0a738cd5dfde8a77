package e2e

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/berth/berth/internal/testbed"
)

func TestFilesTravelThroughS3AndHTTP(t *testing.T) {
	t.Parallel()
	s3, u := testbed.NewS3(t), newUser(t)
	u.env = append(u.env, s3.Env(testbed.S3Writer)...)
	u.env = append(u.env, "AWS_ENDPOINT_URL_S3=", "AWS_PROFILE=", "AWS_SESSION_TOKEN=")
	for key, content := range map[string]string{"data/a": "1", "data/sub/b +%?é": "2", "data/empty": "", "database": "not in the folder", "one": "3", "signed": "4"} {
		s3.Write(t, key, content)
	}
	object := func(key string) string {
		t.Helper()
		o, err := s3.GetObject(t.Context(), s3.Bucket, key, minio.GetObjectOptions{})
		must(t, err)
		defer o.Close()
		data, err := io.ReadAll(o)
		must(t, err)
		return string(data)
	}
	get, err := s3.PresignedGetObject(t.Context(), s3.Bucket, "signed", time.Hour, nil)
	must(t, err)
	put, err := s3.PresignedPutObject(t.Context(), s3.Bucket, "put", time.Hour)
	must(t, err)

	// 20 MB is sent in parts.
	r := u.exits(0, "run", "--in", "s3://bucket/data/", "--in", "deep/x=s3://bucket/one", "--in", get.String(),
		"--out", "out=s3://bucket/run/", "--out", "out/s*=s3://bucket/globbed/", "--out", "out/sum=s3://bucket/single", "--out", "out/sum="+put.String(), "--out", "out/sum",
		"--", "sh", "-c", "mkdir -p out/d; cat data/a data/empty data/sub/* deep/x signed >out/sum; head -c 20000000 /dev/zero >out/d/big; : >out/none; env")
	for _, key := range []string{"run/sum", "globbed/sum", "single", "put"} {
		if got := object(key); got != "1234" {
			t.Errorf("%s holds %q", key, got)
		}
	}
	if big, none, back := object("run/d/big"), object("run/none"), u.read("out/sum"); len(big) != 20_000_000 || none != "" || back != "1234" {
		t.Errorf("got %d bytes, %q and %q", len(big), none, back)
	}
	shown := r.String() + u.ok("show", "j1", "--json") + u.ok("explain", "j1")

	refused := func(want string, flags ...string) {
		t.Helper()
		r := u.run(append(append([]string{"submit"}, flags...), "--", "true")...)
		contains(t, r.stderr, want)
		if shown += r.String(); r.stdout != "" {
			t.Errorf("%q was taken: %v", flags, r)
		}
	}
	refused("--in s3://bucket/typo: there is no such object", "--in", "s3://bucket/typo")
	refused("no objects under it", "--in", "s3://bucket/typo/")
	refused("404 NoSuchBucket", "--out", "a=s3://typo/a")
	refused("/bucket/one?***: the server answers 403", "--in", strings.Replace(get.String(), "/signed", "/one", 1))
	u.env = append(u.env, "AWS_SECRET_ACCESS_KEY=wrong")
	refused("check the credentials in the AWS_ variables", "--in", "s3://bucket/one")
	refused("403 SignatureDoesNotMatch", "--out", "a=s3://bucket/a")

	// That a key may not write shows only afterwards.
	u.env = append(u.env, s3.Env(testbed.S3Reader)...)
	r = u.run("run", "--in", "s3://bucket/one", "--out", "one=s3://bucket/denied", "--", "true")
	contains(t, r.stderr, "could not be sent to s3://bucket/denied", "403 AccessDenied")
	kept, _ := filepath.Glob(filepath.Join(u.home, "transfers", "j2", "out-*", "one"))
	if !u.job("j2").ResultsIncomplete || len(kept) != 1 {
		t.Fatalf("the result is kept as %q: %v", kept, r)
	}
	contains(t, r.stderr, filepath.Dir(kept[0]))

	for _, secret := range []string{testbed.S3Secret, get.Query().Get("X-Amz-Signature"), put.Query().Get("X-Amz-Signature")} {
		if strings.Contains(shown+r.String()+u.log(), secret) {
			t.Errorf("the secret %s is shown, logged or in the job's environment", secret)
		}
	}
	testbed.Eventually(t, "a prune to remove the broker's copies", func() bool {
		u.run("prune", "--older-than", "0s", "--force")
		left, err := os.ReadDir(filepath.Join(u.home, "transfers"))
		return err == nil && len(left) == 0
	})
}
