package notify

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/smtp"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// tlsPort is the one on which SMTP speaks TLS from the start.
const tlsPort = "465"

func (p *Post) mail(ctx context.Context, s config.SMTP, to string, l model.Letter) error {
	from, err := mail.ParseAddress(s.From)
	if err != nil {
		return errors.New("config.yaml has no smtp")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Server)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	c, err := p.greet(conn, s)
	if err != nil {
		return err
	}
	if err = c.Mail(from.Address); err == nil {
		err = c.Rcpt(to)
	}
	if err != nil {
		return err
	}
	w, err := c.Data()
	if err != nil {
		return err
	}
	if err := errors.Join(writeMail(w, from, to, l), w.Close()); err != nil {
		return err
	}
	_ = c.Quit() // it has been taken
	return nil
}

// greet secures the session where that can be done, and logs in. Package smtp sends no password in the clear
// but to this machine.
func (p *Post) greet(conn net.Conn, s config.SMTP) (*smtp.Client, error) {
	host, port, _ := net.SplitHostPort(s.Server)
	secure := &tls.Config{ServerName: host}
	if port == tlsPort {
		conn = tls.Client(conn, secure)
	}
	c, err := smtp.NewClient(conn, host)
	if err != nil {
		return nil, err
	}
	if offered, _ := c.Extension("STARTTLS"); offered && !client.Loopback(host) {
		err = c.StartTLS(secure)
	}
	if err != nil || s.User == "" {
		return c, err
	}
	password, err := p.readSecret(s.PasswordFile)
	if err != nil {
		return nil, err
	}
	return c, c.Auth(smtp.PlainAuth("", s.User, password, host))
}

func writeMail(w io.Writer, from *mail.Address, to string, l model.Letter) error {
	var n client.Notification
	if err := json.Unmarshal([]byte(l.Body), &n); err != nil {
		return err
	}
	subject := mime.QEncoding.Encode("utf-8", fmt.Sprintf("[berth] %.200s", strings.Join(strings.Fields(l.Subject), " ")))
	fmt.Fprintf(w, "From: %s\nTo: %s\nSubject: %s\nDate: %s\nMessage-ID: <%s@%s>\n", from, &mail.Address{Address: to},
		strings.ReplaceAll(subject, "?= =?", "?=\n =?"), l.At.Format(time.RFC1123Z), l.ID, from.Address[strings.LastIndex(from.Address, "@")+1:])
	fmt.Fprint(w, "Auto-Submitted: auto-generated\nMIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n")

	body := quotedprintable.NewWriter(w)
	fmt.Fprintf(body, "%s\n\nUser: %s\nTime: %s\n", l.Subject, n.User, n.At.Format(time.RFC3339))
	if n.Site != nil {
		fmt.Fprintf(body, "Site: %s\n", *n.Site)
	}
	if n.ExitCode != nil {
		fmt.Fprintf(body, "Exit code: %d\n", *n.ExitCode)
	}
	if n.Subject != nil {
		fmt.Fprintf(body, "\nberth explain %s tells more.\n", *n.Subject)
	}
	return body.Close()
}
