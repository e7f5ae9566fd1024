package simulate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const largestPolicyFile = 4 << 20

// ReadPolicies reads a file of policies as kubectl apply would take it, and refuses what could not work.
func ReadPolicies(file io.Reader) (policies []api.NodeLifecyclePolicy, err error) {
	text, err := io.ReadAll(io.LimitReader(file, largestPolicyFile+1))
	if err != nil {
		return nil, err
	} else if len(text) > largestPolicyFile {
		return nil, fmt.Errorf("it is over the limit of %d MiB", largestPolicyFile>>20)
	}
	// Only a parser finds the documents in every encoding, and with every kind of line end.
	for documents := yamlv3.NewDecoder(bytes.NewReader(text)); ; {
		var parsed yamlv3.Node
		if err := documents.Decode(&parsed); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		document, err := yamlv3.Marshal(&parsed)
		if err != nil {
			return nil, err
		}
		read, err := readDocument(document)
		if err != nil {
			return nil, err
		}
		policies = append(policies, read...)
	}
	if len(policies) == 0 {
		return nil, errors.New("it has no NodeLifecyclePolicy")
	}
	for _, p := range policies {
		if err := policy.Validate(p.Spec); err != nil {
			return nil, fmt.Errorf("policy %s: %w", p.Name, err)
		}
	}
	return policies, nil
}

// readDocument also takes the List that kubectl get prints.
func readDocument(document []byte) ([]api.NodeLifecyclePolicy, error) {
	var head *struct {
		Kind, APIVersion string
		Items            []json.RawMessage
		Spec             struct{ NodeSelector *json.RawMessage }
	}
	if err := yaml.Unmarshal(document, &head); err != nil || head == nil {
		return nil, err
	}
	var policies []api.NodeLifecyclePolicy
	if strings.HasSuffix(head.Kind, "List") {
		for _, item := range head.Items {
			read, err := readDocument(item)
			if err != nil {
				return nil, err
			}
			policies = append(policies, read...)
		}
		return policies, nil
	}
	var p api.NodeLifecyclePolicy
	switch err := yaml.UnmarshalStrict(document, &p); {
	case head.Kind != "NodeLifecyclePolicy":
		return nil, fmt.Errorf("it has the kind %.60q, want NodeLifecyclePolicy", head.Kind)
	case head.APIVersion != "" && head.APIVersion != api.Resource.GroupVersion().String():
		return nil, fmt.Errorf("it has the apiVersion %.60q, want %s", head.APIVersion, api.Resource.GroupVersion())
	case err != nil:
		return nil, err
	case p.Name == "":
		return nil, errors.New("a policy needs metadata.name and spec.nodeSelector")
	}
	return []api.NodeLifecyclePolicy{p}, nil
}

// Apply adds policies, each in the place of any of its name.
func (s *Snapshot) Apply(policies []api.NodeLifecyclePolicy) {
	for _, p := range policies {
		s.Policies = append(slices.DeleteFunc(s.Policies, func(old api.NodeLifecyclePolicy) bool { return old.Name == p.Name }), p)
	}
}
