package devices

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// connectTimeout is short because even a slow BMC accepts a connection at once.
const connectTimeout = 10 * time.Second

// systemPath matches the path of one ComputerSystem. A Manager or a Chassis has a PowerState too, but its own.
var systemPath = regexp.MustCompile(`(?i)/Systems/[^/]+$`)

// redfish is the driver for one system of a BMC that speaks Redfish.
type redfish struct {
	url                *url.URL
	username           string
	passwordFile       reference
	caFile             reference
	insecureSkipVerify bool

	caFiles *caFiles
	dial    dialFunc
}

func readRedfish(settings value, files *sideFiles) (driver, error) {
	fields, err := settings.fields("url", "username", "passwordFile", "caFile", "insecureSkipVerify")
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: connectTimeout}
	r := &redfish{caFiles: files.caFiles, dial: dialer.DialContext}
	r.url, err = readSystemURL(fields["url"])
	if err != nil {
		return nil, err
	}
	r.username, err = fields["username"].text()
	if err != nil {
		return nil, err
	}
	r.passwordFile, err = files.addPasswordFile(fields["passwordFile"])
	if err != nil {
		return nil, err
	}
	r.caFile, err = files.addCAFile(fields["caFile"])
	if err != nil {
		return nil, err
	}
	r.insecureSkipVerify, err = fields["insecureSkipVerify"].boolean()
	if err != nil {
		return nil, err
	}

	hasUsername := r.username != ""
	switch {
	case hasUsername != r.passwordFile.isGiven():
		return nil, settings.errorf("want both username and passwordFile")
	case hasUsername && r.url.Scheme == "http":
		return nil, fields["url"].errorf("http:// would send the password in clear text; use https://")
	case r.caFile.isGiven() && r.insecureSkipVerify:
		return nil, settings.errorf("want caFile or insecureSkipVerify, not both")
	}
	return r, nil
}

func readSystemURL(field value) (*url.URL, error) {
	const wantSystem = "want the URL of one system, such as https://bmc.example/redfish/v1/Systems/1"
	text, err := field.text()
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(text, "@?#") {
		return nil, field.errorf("want no user, password, query or fragment in it; use username and passwordFile")
	}
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return nil, field.errorf(wantSystem)
	}
	isWeb := parsed.Scheme == "https" || parsed.Scheme == "http"
	namesSystem := parsed.Hostname() != "" && systemPath.MatchString(canonicalPath(parsed.Path))
	if !isWeb || !namesSystem {
		return nil, field.errorf(wantSystem)
	}
	return parsed, nil
}

func (r *redfish) name() string { return r.url.String() }

func (r *redfish) host() string { return canonicalHost(r.url.Hostname(), r.url.Port()) }

// address is the one that fence_redfish has for the same system.
func (r *redfish) address() address {
	return newAddress(map[string]string{"ip": r.host(), "systems_uri": canonicalPath(r.url.Path)}, nil)
}

func (r *redfish) trustsOff() bool { return true }

func (r *redfish) references() []reference { return []reference{r.passwordFile, r.caFile} }

func (r *redfish) login() (login, error) {
	password, err := r.passwordFile.password()
	if err != nil || password == "" {
		return login{}, err
	}
	return login{account: r.username + "@" + r.host(), password: password, secrets: []string{password}}, nil
}

func (r *redfish) status(ctx context.Context, login login) (reading, error) {
	client, err := r.newClient(login)
	if err != nil {
		return reading{}, err
	}
	system, err := client.getSystem(ctx)
	if err != nil {
		return reading{}, err
	}
	return reading{state: system.state(), uuid: system.UUID, bootStage: system.bootStage()}, nil
}

func (r *redfish) switchTo(ctx context.Context, login login, state power.State, allowed func() bool) error {
	client, err := r.newClient(login)
	if err != nil {
		return err
	}
	system, err := client.getSystem(ctx)
	if err != nil {
		return err
	}
	if system.state() == goalOf(state) {
		return nil
	}
	err = client.reset(ctx, system, state, allowed)
	// iDRAC answers 409 if the machine has reached the state meanwhile, and others fail the task.
	if errors.Is(err, errBMCDeclined) && client.hasReached(ctx, goalOf(state)) {
		return nil
	}
	return err
}

func (r *redfish) newClient(login login) (*redfishClient, error) {
	config, err := r.tlsConfig()
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	return &redfishClient{system: r.url, username: r.username, password: login.password, tls: config, dial: r.dial}, nil
}

func (r *redfish) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{CipherSuites: bmcCipherSuites(), InsecureSkipVerify: r.insecureSkipVerify}
	if !r.caFile.isGiven() {
		return config, nil
	}
	bundle, err := r.caFiles.load(r.caFile.file.path)
	if err != nil {
		return nil, err
	}
	// The bundle's verification replaces the standard one, which knows no pinned certificates.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(connection tls.ConnectionState) error {
		return bundle.verify(connection.PeerCertificates, r.url.Hostname())
	}
	return config, nil
}
