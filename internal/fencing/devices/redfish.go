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
	"sync/atomic"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// connectTimeout is short because even a slow BMC accepts a connection at once.
const connectTimeout = 10 * time.Second

// systemsPath is where a BMC lists its systems.
const systemsPath = "/redfish/v1/Systems"

// systemPath matches the path of one ComputerSystem. A Manager or a Chassis has a PowerState too, but its own.
var systemPath = regexp.MustCompile(`(?i)/Systems/[^/]+$`)

// redfish is the driver for one system of a BMC that speaks Redfish.
type redfish struct {
	// url is that of the system, or systemsPath for a BMC that has only one.
	url                *url.URL
	credentials        credentials
	caFile             reference
	insecureSkipVerify bool

	caFiles *caFiles
	dial    dialFunc
	// onlySystem is what we have found at systemsPath.
	onlySystem atomic.Pointer[url.URL]
}

func newRedfish(files *sideFiles) *redfish {
	dialer := &net.Dialer{Timeout: connectTimeout}
	return &redfish{caFiles: files.caFiles, dial: dialer.DialContext}
}

func readRedfish(settings value, files *sideFiles) (driver, error) {
	fields, err := settings.fields("url", "username", "passwordFile", "secretRef", "caFile", "insecureSkipVerify")
	if err != nil {
		return nil, err
	}
	r := newRedfish(files)
	r.url, err = readSystemURL(fields["url"])
	if err != nil {
		return nil, err
	}
	r.credentials, err = readBMCCredentials(settings, fields, files)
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

	switch {
	case r.credentials.hasPassword() && r.url.Scheme == "http":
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

func (r *redfish) references() []reference { return []reference{r.credentials.passwordFile, r.caFile} }

func (r *redfish) login(ctx context.Context) (login, error) {
	return r.credentials.loginAt(ctx, r.host())
}

func (r *redfish) status(ctx context.Context, login login) (reading, error) {
	client, err := r.newClient(ctx, login)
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
	client, err := r.newClient(ctx, login)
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

func (r *redfish) newClient(ctx context.Context, login login) (*redfishClient, error) {
	config, err := r.tlsConfig()
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	client := &redfishClient{
		system:   r.url,
		username: login.username,
		password: login.password,
		tls:      config,
		dial:     r.dial,
	}
	if r.url.Path != systemsPath {
		return client, nil
	}
	if r.onlySystem.Load() == nil {
		found, err := client.findOnlySystem(ctx)
		if err != nil {
			return nil, err
		}
		r.onlySystem.Store(found)
	}
	client.system = r.onlySystem.Load()
	return client, nil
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
