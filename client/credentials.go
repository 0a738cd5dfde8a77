package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// NewCredential is what a user logs in to a site with: a key of ssh, or a bearer token.
type NewCredential struct {
	Site string `json:"site" doc:"Or a pool of hosts"`
	Name string `json:"name,omitempty" doc:"For a job to choose it by; default: default"`

	Login       string `json:"login,omitempty" doc:"The account at the site"`
	PrivateKey  string `json:"private_key,omitempty" doc:"With no passphrase. With none, the broker makes one"`
	Certificate string `json:"certificate,omitempty" doc:"Of that key, as OpenSSH writes it"`
	Workdir     string `json:"workdir,omitempty" doc:"A folder of that account's that the compute nodes see"`
	Token       string `json:"token,omitempty" doc:"For a site that is not reached by ssh"`

	ExpiresAt time.Time `json:"expires_at,omitzero" doc:"Default: that of the certificate, or never"`
}

// Credential describes a credential, without its secret.
type Credential struct {
	User      string     `json:"user"`
	Site      string     `json:"site"`
	Name      string     `json:"name"`
	Login     *string    `json:"login"`
	PublicKey *string    `json:"public_key" doc:"A line for authorized_keys at the site"`
	Workdir   *string    `json:"workdir"`
	State     string     `json:"state" enum:"valid,expiring,expired"`
	AddedAt   time.Time  `json:"added_at"`
	ExpiresAt *time.Time `json:"expires_at"`
}

// CredentialList is some credentials.
type CredentialList struct {
	Credentials []Credential `json:"credentials"`
}

// AddCredential adds a credential, or replaces the one of that name at that site.
func (c *Client) AddCredential(ctx context.Context, credential NewCredential) (Credential, error) {
	return post[Credential](ctx, c, "/credentials", credential)
}

// Credentials returns the caller's credentials. An operator may name another user, or "*".
func (c *Client) Credentials(ctx context.Context, user string) (CredentialList, error) {
	return get[CredentialList](ctx, c, "/credentials", url.Values{"user": {user}})
}

// RemoveCredential removes the credential with that Site and Name, and for an operator, of that User.
func (c *Client) RemoveCredential(ctx context.Context, which Credential) (Credential, error) {
	path := "/credentials/" + url.PathEscape(which.Site) + "/" + url.PathEscape(which.Name) + "?user=" + url.QueryEscape(which.User)
	return call[Credential](ctx, c, http.MethodDelete, path, nil)
}
