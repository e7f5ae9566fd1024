package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
)

// The defaults and the limit of a policy's repair block.
const (
	defaultDrainTimeout = time.Hour
	defaultHealthyFor   = 5 * time.Minute
	defaultStepTimeout  = 20 * time.Minute
	mostSteps           = 5
)

// Repair is how a broken node is brought back. The fields are those of api.Repair.
type Repair struct {
	// NotReadyFor is 0 if only rules and operators start a repair.
	NotReadyFor  time.Duration
	DrainTimeout time.Duration
	HealthyFor   time.Duration
	Steps        []RepairStep
}

// RepairStep is one attempt to cure a node.
type RepairStep struct {
	Action   api.RepairAction
	Timeout  time.Duration
	Template api.RemediationTemplate
}

// Reboots reports whether any step is a reboot. The Repair may be nil.
func (r *Repair) Reboots() bool {
	isReboot := func(step RepairStep) bool { return step.Action == api.Reboot }
	return r != nil && slices.ContainsFunc(r.Steps, isReboot)
}

func repairOf(spec *api.Repair) *Repair {
	if spec == nil {
		return nil
	}
	repair := &Repair{
		NotReadyFor:  durationOr(spec.NotReadyFor, 0),
		DrainTimeout: durationOr(spec.DrainTimeout, defaultDrainTimeout),
		HealthyFor:   durationOr(spec.HealthyFor, defaultHealthyFor),
	}
	for _, step := range spec.Steps {
		timeout := durationOr(step.Timeout, defaultStepTimeout)
		repair.Steps = append(repair.Steps, RepairStep{Action: step.Action, Timeout: timeout, Template: step.Template})
	}
	return repair
}

func validateRepair(repair *api.Repair) error {
	if repair == nil {
		return nil
	}
	return firstError(
		validatePositiveDuration("repair.notReadyFor", repair.NotReadyFor),
		validatePositiveDuration("repair.drainTimeout", repair.DrainTimeout),
		validateDuration("repair.healthyFor", repair.HealthyFor),
		validateSteps(repair.Steps),
	)
}

func validateSteps(steps []api.RepairStep) error {
	if len(steps) < 1 || len(steps) > mostSteps {
		return fmt.Errorf("repair.steps has %d steps, want from 1 to %d", len(steps), mostSteps)
	}
	for i, step := range steps {
		isLast := i == len(steps)-1
		if err := validateStep(step, isLast); err != nil {
			return fmt.Errorf("repair.steps[%d].%w", i, err)
		}
	}
	return nil
}

// validateStep returns an error that starts with the name of the step's field.
func validateStep(step api.RepairStep, isLast bool) error {
	hasTemplate := step.Template != api.RemediationTemplate{}
	switch {
	case !slices.Contains([]api.RepairAction{api.Reboot, api.Remediate, api.DeleteNode}, step.Action):
		return errors.New("action must be Reboot, Remediate or DeleteNode")
	case step.Action == api.DeleteNode && !isLast:
		return errors.New("action DeleteNode must be the last step")
	case step.Action == api.Remediate && !hasTemplate:
		return errors.New("template is missing, and the action Remediate needs one")
	case step.Action != api.Remediate && hasTemplate:
		return errors.New("template is only for the action Remediate")
	case hasTemplate:
		return firstError(validateTemplate(step.Template), validatePositiveDuration("timeout", step.Timeout))
	}
	return validatePositiveDuration("timeout", step.Timeout)
}

// The patterns of the schema in package api.
var (
	apiVersionPattern   = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z0-9]+$`)
	templateKindPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*Template$`)
	namespacePattern    = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	namePattern         = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)
)

func validateTemplate(template api.RemediationTemplate) error {
	check := func(field, value string, pattern *regexp.Regexp, longest int, want string) error {
		if len(value) > longest || !pattern.MatchString(value) {
			return fmt.Errorf("template.%s is %.70q, want %s", field, value, want)
		}
		return nil
	}
	return firstError(
		check("apiVersion", template.APIVersion, apiVersionPattern, 316, "GROUP/VERSION"),
		check("kind", template.Kind, templateKindPattern, 63, "a kind that ends in Template"),
		check("namespace", template.Namespace, namespacePattern, 63, "the name of a namespace"),
		check("name", template.Name, namePattern, 253, "the name of an object"),
	)
}
