package controlplane

import (
	"context"
	"fmt"
	"net"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

func (cp *ControlPlane) startEtcd(ctx context.Context) error {
	clientPort, err := process.FreePort()
	if err != nil {
		return err
	}
	peerPort, err := process.FreePort()
	if err != nil {
		return err
	}
	cp.etcdURL = "http://" + process.Loopback(clientPort)
	peerURL := "http://" + process.Loopback(peerPort)
	builtIn := []string{
		"--data-dir=" + cp.path("etcd"),
		"--listen-client-urls=" + cp.etcdURL,
		"--advertise-client-urls=" + cp.etcdURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
		"--quota-backend-bytes=8589934592",
		"--unsafe-no-fsync",
		"--log-level=warn",
	}
	cp.etcdServer, err = cp.run(cp.options.Binaries.Etcd, builtIn, cp.options.EtcdFlags)
	if err != nil {
		return err
	}
	return cp.connectToEtcd(ctx, process.Loopback(clientPort))
}

func (cp *ControlPlane) connectToEtcd(ctx context.Context, address string) error {
	// Connecting too early would cost a second of gRPC's backoff.
	err := cp.etcdServer.WaitUntil(ctx, "listen", func() bool { return isListening(address) })
	if err != nil {
		return err
	}
	cp.Etcd, err = clientv3.New(clientv3.Config{Endpoints: []string{cp.etcdURL}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	return cp.etcdServer.WaitUntil(ctx, "answer", func() bool {
		_, err := cp.Etcd.Get(ctx, "health")
		return err == nil
	})
}

func isListening(address string) bool {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return false
	}
	_ = connection.Close()
	return true
}

// EtcdServer returns etcd's process, to freeze it or read its log.
func (cp *ControlPlane) EtcdServer() *process.Process { return cp.etcdServer }

// RefuseWrites raises etcd's NOSPACE alarm: reads and watches work, and every create or update fails.
func (cp *ControlPlane) RefuseWrites(ctx context.Context) error {
	return cp.alarm(ctx, etcdserverpb.AlarmRequest_ACTIVATE)
}

// AcceptWrites undoes RefuseWrites.
func (cp *ControlPlane) AcceptWrites(ctx context.Context) error {
	return cp.alarm(ctx, etcdserverpb.AlarmRequest_DEACTIVATE)
}

func (cp *ControlPlane) alarm(ctx context.Context, action etcdserverpb.AlarmRequest_AlarmAction) error {
	status, err := cp.Etcd.Status(ctx, cp.etcdURL)
	if err != nil {
		return fmt.Errorf("reading etcd's status: %w", err)
	}
	maintenance := etcdserverpb.NewMaintenanceClient(cp.Etcd.ActiveConnection())
	_, err = maintenance.Alarm(ctx, &etcdserverpb.AlarmRequest{
		Action:   action,
		MemberID: status.Header.MemberId,
		Alarm:    etcdserverpb.AlarmType_NOSPACE,
	})
	if err != nil {
		return fmt.Errorf("changing etcd's NOSPACE alarm: %w", err)
	}
	return nil
}
