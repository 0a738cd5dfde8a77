package config

import (
	"bytes"
	"sync"
	"sync/atomic"
)

// Source is a file of settings, and what it said when it could last be used.
type Source struct {
	path string
	good atomic.Pointer[Config]

	mu   sync.Mutex
	text []byte // as it was last read
	err  error  // of that text
}

// Open reads the file at path.
func Open(path string) (*Source, error) {
	s := &Source{path: path}
	return s, s.Reload()
}

// Current returns the settings in force. It is the same pointer until the file has changed.
func (s *Source) Current() *Config { return s.good.Load() }

// Reload reads the file again, which is cheap if it has not changed. After an error, the settings in force stay so.
func (s *Source) Reload() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, err := read(s.path)
	if err != nil {
		return err
	}
	if s.Current() == nil || !bytes.Equal(text, s.text) {
		var settings Config
		if settings, s.err = Parse(s.path, text); s.err == nil {
			s.good.Store(&settings)
		}
		s.text = text
	}
	return s.err
}
