package records

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	v1 "k8s.io/api/core/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
)

const largestUnpacked = 64 << 20

// ErrOtherVersion marks a record that another release wrote, and that is none the worse for that.
var ErrOtherVersion = errors.New("use the leader's release")

// pack makes a record of compressed JSON, so that a large outage fits a ConfigMap.
func pack[T Status | History | Fencing](
	namespace, name, key string, content *T,
) (*applyv1.ConfigMapApplyConfiguration, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := json.NewEncoder(packer).Encode(content); err != nil {
		return nil, err
	}
	if err := packer.Close(); err != nil {
		return nil, err
	}
	return applyv1.ConfigMap(name, namespace).
		WithData(map[string]string{"version": formatVersion}).
		WithBinaryData(map[string][]byte{key: packed.Bytes()}), nil
}

// readableVersion reports whether this binary reads a format version. A record written by hand may have none.
func readableVersion(version string) bool { return version == formatVersion || version == "" }

func unpack[T Status | History | Fencing](record *v1.ConfigMap, key string) (*T, error) {
	name := record.Namespace + "/" + record.Name
	if version := record.Data["version"]; !readableVersion(version) {
		return nil, fmt.Errorf("ConfigMap %s has format version %.20q, and this binary reads %s: %w",
			name, version, formatVersion, ErrOtherVersion)
	}
	content := new(T)
	unpacker, err := gzip.NewReader(bytes.NewReader(record.BinaryData[key]))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacker, largestUnpacked)).Decode(content)
	}
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s is malformed: binaryData[%s]: %w", name, key, err)
	}
	return content, nil
}
