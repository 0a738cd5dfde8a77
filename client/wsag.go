package client

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
)

// OfferDocument is a WS-Agreement offer, with what it can't say itself. All but XML may be left out.
type OfferDocument struct {
	XML  []byte
	File string // its name, for messages
	// These are as in a [JobSpec]. SubmitDir defaults to the home folder.
	SubmitDir, Zone, Key string
}

// TakeOffer submits the job of an offer, or if it has nothing to run, books its slot. To quote an offer, or
// to override what it says, give it as the Script of a [JobSpec].
func (c *Client) TakeOffer(ctx context.Context, o OfferDocument) (Booking, error) {
	query := url.Values{"file": {o.File}, "submit_dir": {o.SubmitDir}, "zone": {o.Zone}, "idempotency_key": {o.Key}}
	return call[Booking](ctx, c, http.MethodPost, "/agreements?"+query.Encode(), &body{"application/xml", bytes.NewReader(o.XML)})
}

// AgreementTemplate returns what the broker can be asked for, as a WS-Agreement template.
func (c *Client) AgreementTemplate(ctx context.Context) ([]byte, error) {
	return c.document(ctx, "/agreements/template")
}

// AgreementXML returns what [Client.Agreement] does, as WS-Agreement. For the id of a contract it returns that contract.
func (c *Client) AgreementXML(ctx context.Context, id string) ([]byte, error) {
	return c.document(ctx, agreementPath(id)+"/xml")
}

func (c *Client) document(ctx context.Context, path string) ([]byte, error) {
	reply, err := c.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return io.ReadAll(reply)
}
