package cli

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) credentialCommand() *cobra.Command {
	cmd := group(&cobra.Command{Use: "credential", Short: "Give a shared broker your own accounts at its sites"})
	cmd.AddCommand(a.credentialAddCommand(), a.credentialListCommand(), a.credentialRemoveCommand())
	return cmd
}

func (a *app) credentialAddCommand() *cobra.Command {
	var in client.NewCredential
	var keyFile, certificateFile, tokenFile string
	var life time.Duration
	cmd := &cobra.Command{
		Use:   "add SITE",
		Short: "Add a credential, or replace it",
		Long: `Have your jobs at a site run as your own account there.

With only --login, the broker makes a key that never leaves it, and this prints the line to add to
~/.ssh/authorized_keys at the site.`,
		Example: `  berth credential add alpha --login ann | ssh alpha-login 'cat >>.ssh/authorized_keys'
  berth credential add alpha --login ann --key ~/.ssh/alpha --certificate ~/.ssh/alpha-cert.pub
  berth credential add kube --token-file - --expires 30d`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			read := func(file, want string) (secret string) {
				if file != "" && err == nil {
					secret, err = readSecret(file, want)
				}
				return secret
			}
			in.Site, in.PrivateKey = args[0], read(keyFile, "a private key")
			in.Certificate, in.Token = read(certificateFile, "a certificate"), read(tokenFile, "a file with the token")
			if err := cmp.Or(err, a.unlock(keyFile, &in.PrivateKey)); err != nil {
				return err
			}
			if life != 0 {
				in.ExpiresAt = time.Now().Add(life)
			}
			c, err := ask(cmd.Context(), a, (*client.Client).AddCredential, in)
			if err != nil {
				return err
			}
			if c.ExpiresAt != nil {
				a.notef("it expires at %s", clock(c.ExpiresAt))
			}
			return present(a, c, func(w io.Writer, c client.Credential) {
				if c.PublicKey != nil && keyFile == "" {
					fmt.Fprintf(w, "restrict %s berth:%s\n", *c.PublicKey, c.User)
					a.notef("add that line to ~/.ssh/authorized_keys of %s at %s", *c.Login, c.Site)
				}
			})
		},
	}
	f := cmd.Flags()
	f.Var(textValue("ACCOUNT", &in.Login), "login", "your account at the site")
	f.Var(textValue("FILE", &keyFile), "key", "a private key of ssh that it takes")
	f.Var(textValue("FILE", &certificateFile), "certificate", "the certificate of that key")
	f.Var(textValue("FILE", &tokenFile), "token-file", "a bearer token, for a site that is not reached by ssh; - for standard input")
	f.Var(textValue("FOLDER", &in.Workdir), "workdir", "a folder of yours that the compute nodes see (default: ~/.berth)")
	f.Var(textValue("NAME", &in.Name), "name", "its name, for --credential (default: default)")
	f.Var(durationValue(&life), "expires", "stop using it after so long")
	return cmd
}

// unlock asks for the passphrase of a key that has one, if there is a terminal to ask on.
func (a *app) unlock(file string, key *string) error {
	_, err := ssh.ParseRawPrivateKey([]byte(*key))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); !locked || !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil // the broker says what is wrong
	}
	fmt.Fprintf(a.stderr, "Passphrase of %s: ", file)
	passphrase, err := term.ReadPassword(int(os.Stdin.Fd()))
	if fmt.Fprintln(a.stderr); err != nil {
		return err
	}
	private, err := ssh.ParseRawPrivateKeyWithPassphrase([]byte(*key), passphrase)
	if err != nil {
		return &model.InvalidError{File: file, Msg: "that is not its passphrase"}
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err == nil {
		*key = string(pem.EncodeToMemory(block))
	}
	return err
}

func (a *app) credentialListCommand() *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List your credentials, without their secrets",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := ask(cmd.Context(), a, (*client.Client).Credentials, user)
			if err != nil {
				return err
			}
			return present(a, list, func(w io.Writer, list client.CredentialList) {
				t := newTable(w, "USER", "SITE", "NAME", "LOGIN", "STATE", "EXPIRES")
				for _, c := range list.Credentials {
					t.row(c.User, c.Site, c.Name, cmp.Or(orZero(c.Login), "(token)"), c.State, clock(c.ExpiresAt))
				}
				t.flush()
			})
		},
	}
	userFlag(cmd, &user)
	return cmd
}

func (a *app) credentialRemoveCommand() *cobra.Command {
	which := client.Credential{Name: model.DefaultCredential}
	cmd := &cobra.Command{
		Use:   "remove SITE",
		Short: "Remove a credential",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			which.Site = args[0]
			c, err := ask(cmd.Context(), a, (*client.Client).RemoveCredential, which)
			if err != nil {
				return err
			}
			return present(a, c, silently)
		},
	}
	cmd.Flags().Var(textValue("NAME", &which.Name), "name", "its name (default: default)")
	userFlag(cmd, &which.User)
	return cmd
}
