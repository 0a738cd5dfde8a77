package stage

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/relay"
)

// Progress hears how many bytes of a copy are done.
type Progress func(done, total int64)

// Source is a blob, and the way to its content.
type Source struct {
	relay.Blob
	Read func(p []byte, offset int64) error
}

// Sender copies blobs to one site.
type Sender struct {
	site relay.Dialer
	name string
	turn chan struct{} // held while sending, so that bids that share an input send it once
}

// NewSender returns a sender for the site of that name.
func NewSender(name string, site relay.Dialer) *Sender {
	return &Sender{site: site, name: name, turn: make(chan struct{}, 1)}
}

// pending is a source, and how much of it the site has.
type pending struct {
	Source
	offset int64
}

// Send copies what the site lacks of the sources.
func (s *Sender) Send(ctx context.Context, sources []Source, progress Progress) error {
	// Asking before waiting for a turn lets a job with nothing to send pass another's long copy.
	missing, total, err := s.missing(ctx, sources)
	if err != nil || len(missing) == 0 {
		return err
	}
	progress(0, total)
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if missing, total, err = s.missing(ctx, sources); err != nil {
		return err
	}

	var done int64
	for len(missing) > 0 {
		var chunks []relay.Chunk
		var size int64
		if chunks, size, missing, err = nextChunks(missing); err != nil {
			return err
		}
		if _, err := relay.Put.Call(ctx, s.site, chunks); err != nil {
			return fmt.Errorf("copy to the site: %w", err)
		}
		done += size
		progress(done, total)
	}
	return nil
}

func (s *Sender) missing(ctx context.Context, sources []Source) (missing []pending, bytes int64, err error) {
	if len(sources) == 0 {
		return nil, 0, nil
	}
	blobs := make([]relay.Blob, len(sources))
	for i := range sources {
		sources[i].Sender = s.name
		blobs[i] = sources[i].Blob
	}
	arrived, err := relay.Have.Call(ctx, s.site, blobs)
	seen := map[string]bool{}
	for i, offset := range arrived {
		if offset >= 0 && !seen[blobs[i].Path] {
			seen[blobs[i].Path] = true
			missing = append(missing, pending{sources[i], offset})
			bytes += blobs[i].Size - offset
		}
	}
	return missing, bytes, err
}

// maxChunks bounds the small files that share one call.
const maxChunks = 256

// nextChunks reads as much from the front of missing as one call carries, and returns what is left.
func nextChunks(missing []pending) (chunks []relay.Chunk, size int64, rest []pending, err error) {
	for len(missing) > 0 && size < relay.ChunkSize && len(chunks) < maxChunks {
		p := &missing[0]
		data := make([]byte, min(p.Size-p.offset, relay.ChunkSize-size))
		if len(data) > 0 {
			if err := p.Read(data, p.offset); err != nil {
				return nil, 0, nil, fmt.Errorf("a file changed while it was being copied: %w", err)
			}
		}
		chunks = append(chunks, relay.Chunk{Blob: p.Blob, Offset: p.offset, Data: data})
		size += int64(len(data))
		if p.offset += int64(len(data)); p.offset == p.Size {
			missing = missing[1:]
		}
	}
	return chunks, size, missing, nil
}
