package records

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

var now = time.Date(2030, 1, 31, 15, 0, 0, 0, time.UTC)

func stored(t *testing.T, name string) *v1.ConfigMap {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	record := &v1.ConfigMap{}
	if err == nil {
		err = yaml.Unmarshal(content, record)
	}
	if err != nil {
		t.Fatal(err)
	}
	return record
}

// The files in testdata are what releases have stored in clusters. They never change.
func TestFormatVersion1StaysReadable(t *testing.T) {
	pause, err := ReadPause(stored(t, "pause-v1.yaml"), now)
	if want := (Pause{Until: now.Add(30 * time.Minute), Reason: "switch upgrade"}); err != nil || pause != want {
		t.Errorf("got %+v, %v; want %+v", pause, err, want)
	}
	status, err := ReadStatus(stored(t, "status-v1.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	hold := status.Holds[0]
	node := status.Nodes[0]
	survived := map[string]bool{
		"the leader":       status.Leader == "cp1_1",
		"the grace period": status.Settings.GracePeriod.Duration == 50*time.Second,
		"the zone":         status.Zones[0].Unhealthy == 7,
		"the hold":         hold.Cause == MassSilence && hold.Since.Equal(now),
		"the node":         node.Held.Cause == MassSilence && node.Clocks[0].Since.Equal(now),
	}
	for part, ok := range survived {
		if !ok {
			t.Errorf("%s is wrong in %+v", part, status)
		}
	}
}

func TestReadPause(t *testing.T) {
	for _, c := range []struct{ version, until, problem string }{
		{"1", "2030-01-31T15:30:00Z", ""},
		{"", " 2030-01-31T17:30:00+02:00\r\n", ""},
		{"2", "2030-01-31T15:30:00Z", `data.version is "2"`},
		{"1", "", `data.until is ""`},
		{"1", "2030-01-31 15:30", "want an RFC 3339 time"},
		{"1", "9999-01-01T00:00:00Z", "at most 24h"},
	} {
		pause, err := ReadPause(&v1.ConfigMap{Data: map[string]string{"version": c.version, "until": c.until}}, now)
		wellFormed := c.problem == ""
		if pause.Active(now) != wellFormed || pause.Active(now.Add(time.Hour)) {
			t.Errorf("%+v: got %+v", c, pause)
		}
		if (err == nil) != wellFormed || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%+v: got the error %v", c, err)
		}
	}
}

func TestAnOverlongPauseDoesNotComeIntoForceLater(t *testing.T) {
	record := &v1.ConfigMap{Data: map[string]string{"until": now.Add(time.Hour).Format(time.RFC3339)}}
	record.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: now.Add(-72 * time.Hour)}}}
	if pause, err := ReadPause(record, now); err == nil {
		t.Errorf("got %+v", pause)
	}
}

func TestTheLargestStatusFitsAConfigMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	status := &Status{}
	for range MostNodes {
		at := now.Add(time.Duration(random.Int64N(int64(time.Hour))))
		taint := v1.Taint{Key: v1.TaintNodeUnreachable, TimeAdded: &metav1.Time{Time: at}}
		status.Nodes = append(status.Nodes, TroubledNode{
			Name:        fmt.Sprintf("pool-%016x%016x.example.internal", random.Uint64(), random.Uint64()),
			Saw:         "silent",
			SilentSince: at,
			NextAt:      at,
			Clocks:      []eviction.Clock{{Taint: taint, Since: at}},
		})
	}
	record, err := status.Record(Home{})
	if err != nil || len(record.BinaryData[statusKey]) > v1.MaxSecretSize {
		t.Fatalf("%d bytes, %v", len(record.BinaryData[statusKey]), err)
	}
	read, err := ReadStatus(&v1.ConfigMap{Data: record.Data, BinaryData: record.BinaryData})
	if err != nil || len(read.Nodes) != MostNodes {
		t.Errorf("reading it back: %v", err)
	}
}
