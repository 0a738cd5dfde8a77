package testbed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The keys of an S3 server. Both have the same secret.
const (
	S3Writer = "testbed-writer"
	S3Reader = "testbed-reader" // may only read and list
	S3Secret = "testbed-secret-4f1c"
)

// S3 is a SeaweedFS server with one empty bucket.
type S3 struct {
	*minio.Client
	Bucket string
}

// Env returns the variables of a user with that key.
func (s *S3) Env(key string) []string {
	return []string{"AWS_ENDPOINT_URL=" + s.EndpointURL().String(), "AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + S3Secret}
}

// Write stores an object.
func (s *S3) Write(tb testing.TB, key, content string) {
	tb.Helper()
	must(tb, s.write(tb.Context(), key, content))
}

func (s *S3) write(ctx context.Context, key, content string) error {
	_, err := s.PutObject(ctx, s.Bucket, key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	return err
}

// NewS3 starts a server that ends with the test.
func NewS3(tb testing.TB) *S3 {
	tb.Helper()
	if !filepath.IsAbs(locate("weed")) {
		unavailable(tb, "missing weed; conda-forge has it as seaweedfs")
	}
	Require(tb)
	dir, err := tempDir()
	must(tb, err)
	tb.Cleanup(func() { os.RemoveAll(dir) })
	ports, err := claimPorts()
	must(tb, err)
	tb.Cleanup(ports.release)
	const identity = `{"name": %[1]q, "credentials": [{"accessKey": %[1]q, "secretKey": %q}], "actions": [%s]}`
	must(tb, writeFiles(dir, map[string]string{"s3.json": `{"identities": [` +
		fmt.Sprintf(identity, S3Writer, S3Secret, `"Admin", "Read", "List", "Write"`) + "," + fmt.Sprintf(identity, S3Reader, S3Secret, `"Read", "List"`) + "]}",
	}))

	argv := []string{
		"weed", "-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0", "-filer.localSocket=" + dir + "/filer.sock",
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.config=" + dir + "/s3.json", "-s3.localSocket=" + dir + "/s3.sock",
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		port := ports.first + 2*i
		argv = append(argv, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, port+1))
		tb.Cleanup(func() { os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, port+1)) }) // no flag moves it
	}
	server, err := startDaemon(daemonSpec{Argv: argv, Env: []string{"HOME=" + dir}, Log: filepath.Join(dir, "log")})
	must(tb, err)
	tb.Cleanup(server.kill)

	s := &S3{Bucket: "bucket"}
	s.Client, err = minio.New(fmt.Sprintf("127.0.0.1:%d", ports.first), &minio.Options{Creds: credentials.NewStaticV4(S3Writer, S3Secret, ""), MaxRetries: 1})
	must(tb, err)
	must(tb, server.awaitReady(func() bool {
		_ = s.MakeBucket(tb.Context(), s.Bucket, minio.MakeBucketOptions{}) // an earlier try may have
		return s.write(tb.Context(), "ready", "yes") == nil && s.RemoveObject(tb.Context(), s.Bucket, "ready", minio.RemoveObjectOptions{}) == nil
	}))
	return s
}
