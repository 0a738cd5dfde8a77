package relay

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// ChunkSize is the most file content that one call carries.
const ChunkSize = 1 << 20

// CacheDir is the folder under the workdir that holds inputs by the hash of their content.
const CacheDir = "cache"

// cacheLife is how long an input stays in the cache unused.
const cacheLife = 14 * 24 * time.Hour

// Blob is a file that is named after its content, so that it is sent only once.
type Blob struct {
	Path string // under the workdir
	Hash string // SHA-256, in hex
	Size int64
	// Sender keeps apart the unfinished copies of sites that share a workdir.
	Sender string
}

func (r *Relay) paths(b Blob) (whole, part string) {
	whole = filepath.Join(r.info.Workdir, b.Path)
	return whole, whole + ".part-" + b.Sender
}

// Have returns how many bytes of each blob have arrived, or -1 for one that is complete. A copy that
// a cut link interrupted carries on from there.
var Have = define("have", 10*time.Minute, func(_ context.Context, r *Relay, blobs []Blob) ([]int64, error) {
	arrived := make([]int64, len(blobs))
	now := time.Now()
	for i, b := range blobs {
		whole, part := r.paths(b)
		if info, err := os.Stat(whole); err == nil && info.Size() == b.Size {
			arrived[i] = -1
			if now.Sub(info.ModTime()) > 24*time.Hour {
				_ = os.Chtimes(whole, now, now) // at worst it is pruned, and sent again
			}
		} else if info, err := os.Stat(part); err == nil {
			arrived[i] = min(info.Size(), b.Size)
		}
	}
	return arrived, nil
})

// Chunk is part of a blob.
type Chunk struct {
	Blob
	Offset int64
	Data   []byte
}

// Put stores chunks. The last of a blob makes it appear, if its content has the right hash.
var Put = define("put", 10*time.Minute, func(_ context.Context, r *Relay, chunks []Chunk) (None, error) {
	for _, c := range chunks {
		if err := r.put(c); err != nil {
			return false, err
		}
	}
	return false, nil
})

func (r *Relay) put(c Chunk) error {
	whole, part := r.paths(c.Blob)
	if err := os.MkdirAll(filepath.Dir(whole), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(part, os.O_WRONLY|os.O_CREATE, 0o700)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(c.Data, c.Offset)
	last := c.Offset+int64(len(c.Data)) == c.Size
	if err == nil && last {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		os.Remove(part) // the likely cause is a full quota, which this helps
		return err
	}
	if !last {
		return nil
	}
	if hash, err := HashFile(part); err != nil || hash != c.Hash {
		os.Remove(part)
		return errors.Join(err, errors.New("a file changed while it was being copied"))
	}
	return os.Rename(part, whole)
}

// HashFile returns the SHA-256 of a file's content, in hex.
func HashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return "", fmt.Errorf("read %s: %w", path, err)
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

func (r *Relay) pruneCache(now time.Time) {
	dir := filepath.Join(r.info.Workdir, CacheDir)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		// A workdir may be any folder, so take only what has the name of a blob.
		name := e.Name()[:min(len(e.Name()), 2*sha256.Size)]
		hash, _ := hex.DecodeString(name)
		if info, err := e.Info(); err == nil && len(hash) == sha256.Size && now.Sub(info.ModTime()) > cacheLife {
			os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}
