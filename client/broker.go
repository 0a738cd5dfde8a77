package client

import (
	"context"
	"net/http"
)

// Broker describes the running broker.
type Broker struct {
	Version string `json:"version"`
	PID     int    `json:"pid"`
}

// Stopped is the answer of a broker that is told to stop.
type Stopped struct {
	Broker
	Slots []Slot `json:"slots" doc:"Those that need a broker, now or later"`
}

// Broker describes the running broker.
func (c *Client) Broker(ctx context.Context) (Broker, error) {
	return call[Broker](ctx, c, http.MethodGet, "/broker", nil)
}

// Stop asks the broker to stop. Jobs carry on without it.
func (c *Client) Stop(ctx context.Context) (Stopped, error) {
	return call[Stopped](ctx, c, http.MethodPost, "/broker/stop", nil)
}

// Reload has the broker take up its settings, and returns what is wrong with them.
func (c *Client) Reload(ctx context.Context) (Broker, error) {
	return call[Broker](ctx, c, http.MethodPost, "/broker/reload", nil)
}
