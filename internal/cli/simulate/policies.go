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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// The limits of a file of policies. The size and the values count an alias as what it stands for.
const (
	largestPolicyFile = 4 << 20
	mostYAMLValues    = 200_000
	deepestYAML       = 32
	mostPolicies      = 1000
)

const policyKind = "NodeLifecyclePolicy"

var errPolicyFileTooLarge = fmt.Errorf("it is over the limit of %d MiB", largestPolicyFile>>20)

// ReadPolicies reads a file of policies as kubectl apply would take it, and refuses an invalid one.
func ReadPolicies(file io.Reader) ([]api.NodeLifecyclePolicy, error) {
	text, err := io.ReadAll(io.LimitReader(file, largestPolicyFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > largestPolicyFile {
		return nil, errPolicyFileTooLarge
	}
	objects, err := splitObjects(text)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, errors.New("it has no " + policyKind)
	}
	var policies []api.NodeLifecyclePolicy
	for _, object := range objects {
		p, err := decodePolicy(object)
		if err != nil {
			return nil, err
		}
		policies = append(policies, p)
	}
	return policies, nil
}

// splitObjects returns the JSON of each object in a YAML stream. Only a parser finds the documents in every
// encoding, and with every kind of line end.
func splitObjects(text []byte) ([]json.RawMessage, error) {
	var objects []json.RawMessage
	var size yamlSize
	documents := yamlv3.NewDecoder(bytes.NewReader(text))
	for {
		var document yamlv3.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		if err := size.add(&document, 0); err != nil {
			return nil, err
		}
		found, err := objectsIn(&document)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
		if len(objects) > mostPolicies {
			return nil, fmt.Errorf("it is over the limit of %d policies", mostPolicies)
		}
	}
}

// yamlSize measures parsed YAML before it is converted, because a small file can unfold into a huge one.
type yamlSize struct{ values, bytes int }

func (s *yamlSize) add(node *yamlv3.Node, depth int) error {
	s.values++
	s.bytes += len(node.Value)
	switch {
	case depth > deepestYAML:
		return fmt.Errorf("line %d is nested deeper than the limit of %d", node.Line, deepestYAML)
	case s.values > mostYAMLValues:
		return fmt.Errorf("it is over the limit of %d YAML values", mostYAMLValues)
	case s.bytes > largestPolicyFile:
		return errPolicyFileTooLarge
	case node.Alias != nil:
		return s.add(node.Alias, depth+1)
	}
	for _, child := range node.Content {
		if err := s.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// objectsIn returns a document's object, or the items of the List that kubectl get prints.
func objectsIn(document *yamlv3.Node) ([]json.RawMessage, error) {
	if document.Content[0].ShortTag() == "!!null" {
		return nil, nil
	}
	text, err := yamlv3.Marshal(document)
	if err != nil {
		return nil, err
	}
	object, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return nil, fmt.Errorf("%.500s", err.Error()) // The error has a line for every repeated key.
	}
	var list struct {
		metav1.TypeMeta
		Items []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(object, &list); err != nil {
		return nil, fmt.Errorf("line %d starts no Kubernetes object", document.Content[0].Line)
	}
	if strings.HasSuffix(list.Kind, "List") {
		return list.Items, nil
	}
	return []json.RawMessage{object}, nil
}

// decodePolicy is as strict as the API server: it minds case, and refuses unknown fields.
func decodePolicy(object json.RawMessage) (api.NodeLifecyclePolicy, error) {
	var p api.NodeLifecyclePolicy
	unknownFields, err := strictjson.UnmarshalStrict(object, &p)
	apiVersion := api.Resource.GroupVersion().String()
	switch {
	case p.Kind != policyKind:
		return p, fmt.Errorf("it has the kind %.60q, want %s", p.Kind, policyKind)
	case p.APIVersion != "" && p.APIVersion != apiVersion:
		return p, fmt.Errorf("it has the apiVersion %.60q, want %s", p.APIVersion, apiVersion)
	case err != nil:
		return p, err
	case p.Name == "":
		return p, errors.New("a policy needs metadata.name")
	case len(unknownFields) > 0:
		return p, fmt.Errorf("policy %.253s: %.500s", p.Name, unknownFields[0].Error())
	}
	if err := policy.Validate(p.Spec); err != nil {
		return p, fmt.Errorf("policy %.253s: %.500s", p.Name, err.Error())
	}
	return p, nil
}

// Apply adds policies to the snapshot. Each replaces any other of its name.
func (s *Snapshot) Apply(policies []api.NodeLifecyclePolicy) {
	for _, p := range policies {
		sameName := func(other api.NodeLifecyclePolicy) bool { return other.Name == p.Name }
		s.Policies = append(slices.DeleteFunc(s.Policies, sameName), p)
	}
}
