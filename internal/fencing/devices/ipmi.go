package devices

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/bougou/go-ipmi/pkg/command/chassis"
	ipmitypes "github.com/bougou/go-ipmi/pkg/types"
	"github.com/google/uuid"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const ipmiPort = "623"

var chassisControls = map[power.State]chassis.ChassisControl{
	power.On:       chassis.ChassisControlPowerUp,
	power.Off:      chassis.ChassisControlPowerDown,
	power.Shutdown: chassis.ChassisControlSoftShutdown,
}

// ipmi is the driver for a BMC that speaks IPMI 2.0. Each request has a session of its own, and closes it.
type ipmi struct {
	hostname, port string
	credentials    credentials
	dial           dialFunc
	// firstSuite is the index in cipherSuites of the one that worked last.
	firstSuite atomic.Int32
}

func readIPMI(settings value, files *sideFiles) (driver, error) {
	fields, err := settings.fields("address", "username", "passwordFile", "secretRef")
	if err != nil {
		return nil, err
	}
	address, err := fields["address"].text()
	if err != nil {
		return nil, err
	}
	credentials, err := readBMCCredentials(settings, fields, files)
	if err != nil {
		return nil, err
	}
	i, err := newIPMI(address, credentials)
	if err != nil {
		return nil, fields["address"].errorf("%v", err)
	}
	if !credentials.hasPassword() {
		return nil, settings.errorf("want secretRef, or username and passwordFile")
	}
	return i, nil
}

// newIPMI takes a host with or without a port. Its error does not quote the address, which may hold a password.
func newIPMI(address string, credentials credentials) (*ipmi, error) {
	address = strings.TrimPrefix(strings.TrimSpace(address), "ipmi://")
	hostname, port, err := net.SplitHostPort(address)
	if err != nil {
		hostname = strings.Trim(address, "[]")
		port = ipmiPort
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || !isHost(hostname) {
		return nil, errors.New("want a host, or a host and a port, such as bmc.example:623")
	}
	dialer := &net.Dialer{Timeout: connectTimeout}
	port = canonicalNumber(port)
	return &ipmi{hostname: hostname, port: port, credentials: credentials, dial: dialer.DialContext}, nil
}

func isHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || plainWord.MatchString(text)
}

func (i *ipmi) hostPort() string { return net.JoinHostPort(i.hostname, i.port) }

func (i *ipmi) name() string { return "ipmi://" + i.hostPort() }

func (i *ipmi) host() string { return canonicalHost(i.hostname, i.port) }

// address is the one that fence_ipmilan has for the same BMC.
func (i *ipmi) address() address { return newAddress(map[string]string{"ip": i.host()}, nil) }

func (i *ipmi) trustsOff() bool { return true }

func (i *ipmi) references() []reference { return []reference{i.credentials.passwordFile} }

func (i *ipmi) login(ctx context.Context) (login, error) { return i.credentials.loginAt(ctx, i.host()) }

func (i *ipmi) status(ctx context.Context, login login) (reading, error) {
	session, err := i.openSession(ctx, login)
	if err != nil {
		return reading{}, err
	}
	defer session.close()
	// The power comes last, so that it is as fresh as can be.
	got, err := readGUID(session)
	if err != nil {
		return reading{}, err
	}
	got.state, err = readChassisPower(session)
	return got, err
}

func (i *ipmi) switchTo(ctx context.Context, login login, state power.State, allowed func() bool) error {
	session, err := i.openSession(ctx, login)
	if err != nil {
		return err
	}
	defer session.close()
	// A soft-off is a press of the power button, which would start some machines that are off.
	current, err := readChassisPower(session)
	if err != nil || current == goalOf(state) {
		return err
	}
	session.conn.allowed = allowed
	_, err = session.client.ChassisControl(session.ctx, chassisControls[state])
	if state == power.Shutdown && isUnsupported(err) {
		return power.ErrNoOrderlyShutdown
	}
	return explainIPMI("Chassis Control", err)
}

// openSession tries the next cipher suite only if the BMC has not yet judged the password.
func (i *ipmi) openSession(ctx context.Context, login login) (*ipmiSession, error) {
	first := int(i.firstSuite.Load())
	var err error
	for offset := range cipherSuites {
		index := (first + offset) % len(cipherSuites)
		var session *ipmiSession
		session, err = i.openSessionWith(ctx, login, cipherSuites[index])
		if err == nil {
			i.firstSuite.Store(int32(index))
			return session, nil
		}
		if !errors.Is(err, errSessionDeclined) {
			break
		}
	}
	return nil, err
}

func readChassisPower(session *ipmiSession) (power.State, error) {
	status, err := session.client.GetChassisStatus(session.ctx)
	switch {
	case err != nil:
		return power.Unknown, explainIPMI("Get Chassis Status", err)
	case status.PowerIsOn:
		return power.On, nil
	default:
		return power.Off, nil
	}
}

// readGUID gives the GUID from both ends: IPMI prescribes the last byte first, and most firmware ignores that.
func readGUID(session *ipmiSession) (reading, error) {
	response, err := session.client.GetSystemGUID(session.ctx)
	if _, declined := ipmitypes.IsResponseError(err); declined {
		// The command is optional. Such a BMC needs a drill.
		return reading{}, nil
	}
	if err != nil {
		return reading{}, explainIPMI("Get System GUID", err)
	}
	reversed := uuid.UUID(response.GUID)
	slices.Reverse(reversed[:])
	return reading{uuid: uuid.UUID(response.GUID).String(), reversedUUID: reversed.String()}, nil
}

// isUnsupported reports whether a BMC has answered that it does not know a value in the request.
func isUnsupported(err error) bool {
	const outOfRange, invalidField = 0xc9, 0xcc
	response, answered := ipmitypes.IsResponseError(err)
	return answered && (response.CompletionCode() == outOfRange || response.CompletionCode() == invalidField)
}

// explainIPMI names a step and the root of its error. The library's own text changes with each packet's number.
func explainIPMI(step string, err error) error {
	if err == nil {
		return nil
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("%s: %w", step, err)
}
