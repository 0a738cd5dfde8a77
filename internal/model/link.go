package model

import "time"

// The thresholds of a good network.
const (
	HighBandwidth = 1e9 // bits a second, or more
	CloseLatency  = 10 * time.Millisecond
)

// Link is the network between every two of some sites, as the settings declare it.
type Link struct {
	Sites     []string
	Bandwidth float64       // bits a second; 0 when it is not stated
	Latency   time.Duration // 0 when it is not stated
}

// Fast reports whether the link is known to have high bandwidth.
func (l Link) Fast() bool { return l.Bandwidth >= HighBandwidth }

// Close reports whether the link is known to have low latency.
func (l Link) Close() bool { return l.Latency > 0 && l.Latency <= CloseLatency }
