package devices

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"
	gofishredfish "github.com/stmcginnis/gofish/redfish"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const (
	// requestTimeout is for each of the two or three requests that it takes.
	requestTimeout = 10 * time.Second
	largestAnswer  = 1 << 20
	largestCA      = 1 << 20
)

// dialer has a timeout of its own, since net/http lets a dial outlive its request.
var dialer = net.Dialer{Timeout: requestTimeout}

// redfish is one system of a BMC. Each request carries the password, so there is no session to leak.
type redfish struct {
	URL                string `yaml:"url"`
	Username           string `yaml:"username"`
	PasswordFile       string `yaml:"passwordFile"`
	CAFile             string `yaml:"caFile"`
	InsecureSkipVerify bool   `yaml:"insecureSkipVerify"`

	system *url.URL
}

func (r *redfish) prepare(folder string) (err error) {
	within(folder, &r.PasswordFile)
	within(folder, &r.CAFile)
	r.system, err = url.Parse(r.URL)
	switch {
	case err != nil || r.system.Scheme != "https" && r.system.Scheme != "http" || r.system.Hostname() == "" || strings.Trim(r.system.Path, "/") == "":
		return errors.New(".redfish.url: want that of one system, such as https://bmc.example/redfish/v1/Systems/1")
	case r.system.User != nil || r.system.RawQuery != "":
		return errors.New(".redfish.url: want no user, password or query in it; use username and passwordFile")
	case (r.Username == "") != (r.PasswordFile == ""):
		return errors.New(".redfish: want both username and passwordFile")
	case r.CAFile != "" && r.InsecureSkipVerify:
		return errors.New(".redfish: want caFile or insecureSkipVerify, not both")
	}
	if _, err := readPassword(r.PasswordFile); err != nil {
		return fmt.Errorf(".redfish.passwordFile: %w", err)
	}
	if _, err := r.trust(); err != nil {
		return fmt.Errorf(".redfish.caFile: %w", err)
	}
	return nil
}

func (r *redfish) name() string { return r.URL }

func (r *redfish) fingerprint() string {
	return fmt.Sprintf("redfish %q", []string{r.URL, r.Username, r.PasswordFile, r.CAFile, strconv.FormatBool(r.InsecureSkipVerify)})
}

// outlets takes a BMC's two usual ports for one.
func (r *redfish) outlets() []string {
	port := r.system.Port()
	if port == "443" || port == "80" {
		port = ""
	}
	return []string{strings.ToLower(net.JoinHostPort(strings.TrimSuffix(r.system.Hostname(), "."), port) + path.Clean(r.system.Path))}
}

func (r *redfish) secrets() []string {
	password, _ := readPassword(r.PasswordFile)
	return []string{password, base64.StdEncoding.EncodeToString([]byte(r.Username + ":" + password))}
}

func (r *redfish) trust() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: r.InsecureSkipVerify}
	if r.CAFile == "" {
		return config, nil
	}
	text, err := readUpTo(r.CAFile, largestCA)
	if config.RootCAs = x509.NewCertPool(); err == nil && !config.RootCAs.AppendCertsFromPEM(text) {
		err = fmt.Errorf("%s holds no certificate in PEM", r.CAFile)
	}
	return config, err
}

func (r *redfish) read(ctx context.Context, mayAct func() bool) (*gofishredfish.ComputerSystem, error) {
	password, passwordErr := readPassword(r.PasswordFile)
	trust, trustErr := r.trust()
	if err := errors.Join(passwordErr, trustErr); err != nil {
		return nil, err
	}
	transport := bmcTransport{r, password, trust, mayAct}
	client, err := gofish.ConnectContext(ctx, gofish.ClientConfig{
		Endpoint: r.system.Scheme + "://" + r.system.Host, HTTPClient: &http.Client{Transport: transport, Timeout: requestTimeout},
	})
	if err != nil {
		return nil, err
	}
	return gofishredfish.GetComputerSystem(client, r.system.EscapedPath())
}

func (r *redfish) ask(ctx context.Context) (power.State, string, error) {
	system, err := r.read(ctx, func() bool { return false })
	switch {
	case err != nil:
		return "", "", err
	case system.PowerState == "":
		return "", "", errors.New("the answer has no PowerState; is the url that of one system?")
	case system.PowerState == gofishredfish.OnPowerState:
		return power.On, system.UUID, nil
	case system.PowerState == gofishredfish.OffPowerState:
		return power.Off, system.UUID, nil
	}
	return power.Changing, system.UUID, nil
}

func (r *redfish) set(ctx context.Context, state power.State, mayAct func() bool) error {
	system, err := r.read(ctx, mayAct)
	if err != nil || string(system.PowerState) == string(state) {
		return err
	}
	reset := gofishredfish.ForceOffResetType
	if state == power.On {
		reset = gofishredfish.OnResetType
	}
	system.DisableEtagMatch(true)
	err = system.Reset(reset)
	// iDRAC answers 409 if the machine is in that state already. Only an Off will prove it.
	if answer, ok := errors.AsType[*common.Error](err); ok && answer.HTTPReturnedStatusCode == http.StatusConflict {
		if system, readErr := r.read(ctx, mayAct); readErr == nil && string(system.PowerState) == string(state) {
			return nil
		}
	}
	return err
}

// bmcTransport keeps requests, and so the password, to the one BMC, whatever links and redirects it sends.
type bmcTransport struct {
	*redfish
	password string
	tls      *tls.Config
	mayAct   func() bool
}

func (t bmcTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	switch {
	case request.URL.Scheme != t.system.Scheme || request.URL.Host != t.system.Host:
		return nil, errors.New("the BMC points to another address")
	case t.Username != "":
		request = request.Clone(request.Context())
		request.SetBasicAuth(t.Username, t.password)
	}
	next := &http.Transport{TLSClientConfig: t.tls, DialContext: dialer.DialContext, TLSHandshakeTimeout: requestTimeout, DisableKeepAlives: true}
	if request.Method != http.MethodGet {
		next.DialContext = t.dialGuarded
	}
	response, err := next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, largestAnswer)
	}
	return response, err
}

func (t bmcTransport) dialGuarded(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return guardedConn{conn, t.mayAct}, nil
}

// guardedConn asks leave for each write, since a handshake can take seconds and so outlast it.
type guardedConn struct {
	net.Conn
	mayAct func() bool
}

func (c guardedConn) Write(data []byte) (int, error) {
	if !c.mayAct() {
		return 0, errNotLeading
	}
	return c.Conn.Write(data)
}
