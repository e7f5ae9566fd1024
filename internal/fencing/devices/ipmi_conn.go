package devices

import (
	"context"
	"net"

	ipmiclient "github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/app"
	ipmitypes "github.com/bougou/go-ipmi/pkg/types"
)

// answerTypes has the type of packet that answers each type that we send.
var answerTypes = map[ipmitypes.PayloadType]ipmitypes.PayloadType{
	ipmitypes.PayloadTypeRmcpOpenSessionRequest: ipmitypes.PayloadTypeRmcpOpenSessionResponse,
	ipmitypes.PayloadTypeRAKPMessage1:           ipmitypes.PayloadTypeRAKPMessage2,
	ipmitypes.PayloadTypeRAKPMessage3:           ipmitypes.PayloadTypeRAKPMessage4,
	ipmitypes.PayloadTypeIPMI:                   ipmitypes.PayloadTypeIPMI,
}

// ipmiConn stands between the library and the network. It stops each packet that may no longer leave, repeats
// included, and drops each one that the library would misread.
type ipmiConn struct {
	net.Conn
	client *ipmiclient.Client
	// No packet leaves once ctx has ended, or once allowed, if it is set, says no.
	ctx     context.Context
	allowed func() bool
	// answered says that the BMC has been heard, and loggedIn that the session has its keys.
	answered, loggedIn bool
	awaited            ipmitypes.PayloadType
}

// Dial makes the connection the library's proxy.
func (c *ipmiConn) Dial(string, string) (net.Conn, error) { return c, nil }

func (c *ipmiConn) Write(packet []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, c.ctx.Err()
	}
	if c.allowed != nil && !c.allowed() {
		return 0, errNotAllowed
	}
	if header := sessionHeaderOf(packet); header != nil {
		c.awaited = answerTypes[header.PayloadType]
	}
	return c.Conn.Write(packet)
}

func (c *ipmiConn) Read(buffer []byte) (int, error) {
	for {
		size, err := c.Conn.Read(buffer)
		if err != nil {
			return 0, err
		}
		if c.accepts(buffer[:size]) {
			c.answered = true
			return size, nil
		}
	}
}

// accepts refuses a late answer to an earlier step, and an answer in clear text within a session.
func (c *ipmiConn) accepts(packet []byte) (accepted bool) {
	// The library panics on a packet that does not decrypt, and on a goroutine of its own, which would end the process.
	// So each packet is tried here first.
	defer func() {
		if recover() != nil {
			accepted = false
		}
	}()
	header := sessionHeaderOf(packet)
	if header == nil || header.PayloadType != c.awaited || header.PayloadEncrypted != c.loggedIn {
		return false
	}
	anyAnswer := &app.CloseSessionResponse{}
	_ = c.client.ParseRmcpResponse(c.ctx, packet, ipmitypes.CommandNone, anyAnswer)
	return true
}

// sessionHeaderOf returns nil for a packet that is not RMCP+.
func sessionHeaderOf(packet []byte) *ipmitypes.SessionHeader20 {
	var parsed ipmitypes.Rmcp
	err := parsed.Unpack(packet)
	if err != nil || parsed.Session20 == nil {
		return nil
	}
	return parsed.Session20.SessionHeader20
}
