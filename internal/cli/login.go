package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/tether"
)

// login is the way to a shared broker. With no Server, commands go to the user's own.
type login struct {
	Server string `json:"server"`
	Token  string `json:"token"`
	Pin    string `json:"pin,omitzero"`
	// Made is the id of a token that was made for this login, and so ends with it.
	Made string `json:"made,omitzero"`
}

func loginFile() (string, error) {
	h, err := home.Find(os.Getenv)
	return filepath.Join(h.State, "login.json"), err
}

func savedLogin() (l login, err error) {
	path, err := loginFile()
	if err != nil {
		return l, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err := cmp.Or(err, json.Unmarshal(data, &l)); err != nil {
		return l, fmt.Errorf("%s can't be read: %w; remove it, and use berth login again", path, err)
	}
	return l, nil
}

// findLogin puts the environment before what was saved. A saved token goes to no other server.
func findLogin() (login, error) {
	l, err := savedLogin()
	if server := os.Getenv("BERTH_SERVER"); server != "" && server != l.Server {
		l, err = login{Server: server}, nil
	}
	l.Token, l.Pin = cmp.Or(strings.TrimSpace(os.Getenv("BERTH_TOKEN")), l.Token), cmp.Or(os.Getenv("BERTH_PIN"), l.Pin)
	return l, err
}

func (l login) connect() (*connection, error) {
	server := client.Server{URL: l.Server, Token: client.StaticToken(l.Token)}
	if l.Pin != "" {
		server.TLS = tether.Pinned(l.Pin)
	}
	c, err := client.Remote(server)
	if err != nil {
		return nil, model.Invalidf("the server %.200q: %v", l.Server, err)
	}
	return &connection{Client: c, server: l.Server}, nil
}

func (l login) save() error {
	path, err := loginFile()
	data, _ := json.Marshal(l) // strings can't fail
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", data, 0o600)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (a *app) loginCommand() *cobra.Command {
	var tokenFile, pin string
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Sign in to a shared broker, which later commands then use",
		Long: `Sign in to a shared broker: at its provider of OpenID Connect, or with a token from its operator.
Later commands go to it, until berth logout. With no URL, it is the one that you last signed in to.
Give the URLs of servers that stand in for each other with commas between.`,
		Example: `  berth login https://berth.example.org:7443
  berth login https://berth.example.org:7443 --token-file - --pin sha256//…`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			l, err := findLogin()
			if len(args) > 0 && args[0] != l.Server {
				l, err = login{Server: args[0], Pin: os.Getenv("BERTH_PIN")}, nil
			}
			if l.Pin, l.Made = cmp.Or(pin, l.Pin), ""; err == nil && l.Server == "" {
				err = model.Invalidf("usage: berth login URL")
			}
			if l.Token = os.Getenv("BERTH_TOKEN"); err == nil && tokenFile != "" {
				l.Token, err = readSecret(tokenFile, "a file with the token")
			}
			if l.Token = strings.TrimSpace(l.Token); err != nil {
				return err
			}
			return a.login(cmd.Context(), l)
		},
	}
	cmd.Flags().Var(textValue("FILE", &tokenFile), "token-file", "use the bearer token in this file, or on standard input for -")
	cmd.Flags().Var(textValue("KEY", &pin), "pin", "trust the server by its key, as its log states it, and not by an authority")
	return cmd
}

func (a *app) login(ctx context.Context, l login) (err error) {
	use := func() {
		if err == nil {
			a.broker, err = l.connect()
		}
	}
	if use(); err == nil && l.Token == "" {
		l.Token, err = a.signIn(ctx)
		var made client.NewToken
		if use(); err == nil { // an ID token lasts only minutes
			made, err = ask(ctx, a, (*client.Client).CreateToken, client.TokenRequest{})
		}
		l.Token, l.Made = made.Secret, made.ID
		use()
	}
	if err != nil {
		return err
	}
	caller, err := get(ctx, a, (*client.Client).Caller)
	if err == nil {
		err = l.save()
	}
	if err != nil {
		return err
	}
	a.notef("signed in to %s as %s, until %s", l.Server, caller.User, clock(caller.ExpiresAt))
	return present(a, caller, silently)
}

// signIn returns an ID token, by the flow for devices: the browser may be on another machine.
func (a *app) signIn(ctx context.Context) (string, error) {
	how, err := get(ctx, a, (*client.Client).SignIn)
	if err != nil {
		return "", err
	}
	if how.Issuer == nil {
		return "", model.Invalidf("%s has no provider to sign in at; ask its operator for a token, and give it with --token-file", a.broker.server)
	}
	provider, err := oidc.NewProvider(ctx, *how.Issuer)
	if err != nil {
		return "", fmt.Errorf("the provider %s can't be reached: %w", *how.Issuer, err)
	}
	flow := oauth2.Config{ClientID: *how.ClientID, Endpoint: provider.Endpoint(), Scopes: how.Scopes}
	flow.Endpoint.AuthStyle = oauth2.AuthStyleInParams // it has no secret
	verifier := oauth2.GenerateVerifier()
	code, err := flow.DeviceAuth(ctx, oauth2.S256ChallengeOption(verifier))
	if err != nil {
		return "", fmt.Errorf("%s will not sign a device in: %w; its client %s needs that grant", *how.Issuer, err, flow.ClientID)
	}
	a.notef("open %s and give it the code %s", cmp.Or(code.VerificationURIComplete, code.VerificationURI), code.UserCode)
	token, err := flow.DeviceAccessToken(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return "", fmt.Errorf("you were not signed in: %w", err)
	}
	id, _ := token.Extra("id_token").(string)
	if id == "" {
		return "", fmt.Errorf("%s gave no ID token; its client %s needs the scope openid", *how.Issuer, flow.ClientID)
	}
	return id, nil
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "Forget the shared broker, and go back to your own",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, _ := savedLogin() // one that is damaged is removed too
			if c, err := l.connect(); err == nil && l.Made != "" {
				if _, err := c.RevokeToken(cmd.Context(), l.Made); gone(err) {
					a.notef("%s does not answer, so the token stays good until it expires", l.Server)
				}
			}
			path, err := loginFile()
			if err := cmp.Or(err, os.Remove(path)); errors.Is(err, fs.ErrNotExist) {
				a.notef("you are not signed in")
			} else if err != nil {
				return err
			}
			return present(a, struct{}{}, silently)
		},
	}
}
