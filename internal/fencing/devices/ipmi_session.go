package devices

import (
	"context"
	"errors"
	"fmt"
	"time"

	ipmiclient "github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/app"
	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	ipmitypes "github.com/bougou/go-ipmi/pkg/types"
)

const (
	// A packet is sent three times, so a dark BMC fails after 9 s.
	packetTimeout = 3 * time.Second
	packetRetries = 2
	// closeTimeout is short, because the answer to the request waits for it.
	closeTimeout = 250 * time.Millisecond

	maxIPMIPasswordBytes = 20
)

// cipherSuites are the two in common use that both authenticate and encrypt. Some new BMCs offer only 17.
var cipherSuites = []ipmitypes.CipherSuiteID{ipmitypes.CipherSuiteID3, ipmitypes.CipherSuiteID17}

// errSessionDeclined is a BMC's no to a session, for a reason other than the password.
var errSessionDeclined = errors.New("the BMC declined a session as an operator, with cipher suite 3 or 17")

// ipmiSession is one RMCP+ session. We take its steps ourselves: the library's Connect sends a wrong password once
// for each cipher suite, which locks the account, and leaves each failed session open.
type ipmiSession struct {
	client *ipmiclient.Client
	conn   *ipmiConn
	// ctx never ends. It is conn that stops sending when the request's context does, so we can still close the session.
	ctx context.Context
	// id is the BMC's name for the session, or 0 before it has given one.
	id uint32
}

func (i *ipmi) openSessionWith(ctx context.Context, login login, suite ipmitypes.CipherSuiteID) (*ipmiSession, error) {
	if len(login.username) > rmcpplus.MaxUserNameLength || len(login.password) > maxIPMIPasswordBytes {
		return nil, fmt.Errorf("IPMI takes a user name of at most %d bytes, and a password of at most %d",
			rmcpplus.MaxUserNameLength, maxIPMIPasswordBytes)
	}
	// The client needs no address, since it is given its connection.
	client, err := ipmiclient.NewClient("", 0, login.username, login.password)
	if err != nil {
		return nil, err
	}
	socket, err := i.dial(ctx, "udp", i.hostPort())
	if err != nil {
		return nil, err
	}
	conn := &ipmiConn{Conn: socket, client: client, ctx: ctx}
	client.WithUDPProxy(conn).WithTimeout(packetTimeout).WithRetry(packetRetries)
	client.WithCipherSuiteID(suite).WithMaxPrivilegeLevel(ipmitypes.PrivilegeLevelOperator)

	session := &ipmiSession{client: client, conn: conn, ctx: context.WithoutCancel(ctx)}
	if err := session.logIn(suite); err != nil {
		session.close()
		return nil, err
	}
	return session, nil
}

func (s *ipmiSession) logIn(suite ipmitypes.CipherSuiteID) error {
	opened, err := s.client.OpenSession(s.ctx)
	if err != nil && s.conn.answered {
		return fmt.Errorf("%w: %w", errSessionDeclined, explainIPMI("Open Session", err))
	}
	if err != nil {
		return explainIPMI("no answer to Open Session", err)
	}
	s.id = opened.ManagedSystemSessionID
	if !agreesTo(opened, suite) {
		return fmt.Errorf("%w: it offers other algorithms", errSessionDeclined)
	}

	// The BMC proves that it knows the password before we do, so a wrong one shows here.
	challenge, err := s.client.RAKPMessage1(s.ctx)
	switch {
	case errors.Is(err, ipmiclient.ErrRAKPAuthentication):
		return fmt.Errorf("%w: the password is wrong", errLoginRefused)
	case challenge == nil:
		return explainIPMI("no answer to RAKP 1", err)
	case challenge.RmcpStatusCode == ipmitypes.RmcpStatusCodeUnauthorizedName:
		return fmt.Errorf("%w: the BMC has no such user, or has locked it", errLoginRefused)
	case err != nil:
		return fmt.Errorf("%w: %w", errSessionDeclined, explainIPMI("RAKP 1", err))
	}

	_, err = s.client.RAKPMessage3(s.ctx)
	if err != nil {
		return explainIPMI("RAKP 3", err)
	}
	s.conn.loggedIn = true
	_, err = s.client.SetSessionPrivilegeLevel(s.ctx, ipmitypes.PrivilegeLevelOperator)
	return explainIPMI("asking for the privilege of an operator", err)
}

// agreesTo reports whether a BMC has taken up the suite. The library would go on with any other, even with none.
func agreesTo(opened *rmcpplus.OpenSessionResponse, suite ipmitypes.CipherSuiteID) bool {
	authentication, integrity, encryption, _ := ipmitypes.GetCipherSuiteAlgorithms(suite)
	return ipmitypes.AuthAlg(opened.AuthAlg) == authentication &&
		ipmitypes.IntegrityAlg(opened.IntegrityAlg) == integrity &&
		ipmitypes.CryptAlg(opened.CryptAlg) == encryption
}

// close frees the session, since a BMC has only a few. If the BMC does not hear us, it does so itself after a minute.
func (s *ipmiSession) close() {
	defer s.conn.Close()
	s.conn.ctx = s.ctx
	s.conn.allowed = nil
	s.client.WithTimeout(closeTimeout)
	switch {
	case s.conn.loggedIn:
		_, _ = s.client.CloseSession(s.ctx, &app.CloseSessionRequest{SessionID: s.id})
	case s.id != 0:
		// This is how IPMI gives up a login. It gets no answer, so it is sent once.
		giveUp := &rmcpplus.RAKPMessage3{
			RmcpStatusCode:         ipmitypes.RmcpStatusCodeInvalidIntegrityCheckValue,
			ManagedSystemSessionID: s.id,
		}
		_ = s.client.WithRetry(0).Exchange(s.ctx, giveUp, &rmcpplus.RAKPMessage4{})
	}
}
