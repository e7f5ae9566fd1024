package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
)

// The limits of the schema in package api.
const (
	longestDuration      = 10 * 365 * 24 * time.Hour
	longestConditionType = 316
	mostRules            = 64
	mostAffectedCount    = 1_000_000
)

var (
	durationPattern = regexp.MustCompile(`^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$`)
	sharePattern    = regexp.MustCompile(`^(100|[1-9][0-9]?)%$`)
)

// Validate returns the first mistake in a policy, for the manager, check and simulate alike. It repeats the
// schema, because a policy may come from a file, or have been stored under an older schema.
func Validate(spec api.Spec) error {
	_, selectorErr := spec.Selector()
	return firstError(
		selectorErr,
		validatePositiveDuration("gracePeriod", spec.GracePeriod),
		validatePositiveDuration("startupGracePeriod", spec.StartupGracePeriod),
		validateEvictionTimeout(spec.PodEvictionTimeout),
		validateEvictionRate(spec.EvictionRate),
		validateDuration("disruptionBudgetWait", spec.DisruptionBudgetWait),
		validateDegradedAction(spec.DegradedAction),
		validateDuration("kubeletAnswersHold", spec.KubeletAnswersHold),
		validateMaxAffected(spec.MaxAffected),
		validateFencing(spec.Fencing),
		validateRepair(spec.Repair),
		validateRules(spec),
	)
}

func firstError(errs ...error) error { return cmp.Or(errs...) }

func validateDuration(field string, text api.Duration) error {
	if text == "" {
		return nil
	}
	value, err := time.ParseDuration(string(text))
	wellFormed := err == nil && durationPattern.MatchString(string(text))
	if !wellFormed || value > longestDuration {
		return fmt.Errorf("%s is %.40q, want a duration from 0 to 10 years, such as 90s or 1h30m", field, text)
	}
	return nil
}

func validatePositiveDuration(field string, text api.Duration) error {
	if err := validateDuration(field, text); err != nil {
		return err
	}
	if text != "" && durationOr(text, 0) == 0 {
		return fmt.Errorf("%s must be above 0", field)
	}
	return nil
}

func validateEvictionTimeout(timeout api.Timeout) error {
	if timeout == api.Never {
		return nil
	}
	if err := validateDuration("podEvictionTimeout", api.Duration(timeout)); err != nil {
		return fmt.Errorf("%w, or Never", err)
	}
	return nil
}

func validateEvictionRate(rate *float64) error {
	if rate != nil && *rate < 0 {
		return errors.New("evictionRate must not be below 0")
	}
	return nil
}

func validateDegradedAction(action api.DegradedAction) error {
	if _, known := degradedActionsOfPolicies[action]; action != "" && !known {
		return errors.New("degradedAction must be None, Report, Taint or Evict")
	}
	return nil
}

func validateMaxAffected(limit *intstr.IntOrString) error {
	if limit == nil {
		return nil
	}
	isCount := limit.Type == intstr.Int && limit.IntVal >= 1 && limit.IntVal <= mostAffectedCount
	isShare := limit.Type == intstr.String && sharePattern.MatchString(limit.StrVal)
	if !isCount && !isShare {
		return fmt.Errorf("maxAffected must be a count from 1 to %d, or a share from 1%% to 100%%", mostAffectedCount)
	}
	return nil
}

func validateFencing(fencing *api.Fencing) error {
	if fencing == nil {
		return nil
	}
	if !slices.Contains([]api.FencingMode{"", api.Observe, api.PowerOff}, fencing.Mode) {
		return errors.New("fencing.mode must be Observe or PowerOff")
	}
	return firstError(
		validateDuration("fencing.after", fencing.After),
		validateDuration("fencing.maintenanceGrace", fencing.MaintenanceGrace),
		validateCount("fencing.maxAtOnce", fencing.MaxAtOnce),
		validateCount("fencing.maxSilentTogether", fencing.MaxSilentTogether),
		validateWatchdog(fencing.Watchdog),
	)
}

func validateCount(field string, count *int32) error {
	if count != nil && *count < 1 {
		return fmt.Errorf("%s must be at least 1", field)
	}
	return nil
}

func validateRules(spec api.Spec) error {
	if len(spec.Conditions) > mostRules {
		return fmt.Errorf("conditions has %d rules, and the limit is %d", len(spec.Conditions), mostRules)
	}
	for i, rule := range spec.Conditions {
		if err := validateRule(rule, &spec); err != nil {
			return fmt.Errorf("conditions[%d].%w", i, err)
		}
	}
	return nil
}

// validateRule returns an error that starts with the name of the rule's field.
func validateRule(rule api.ConditionRule, spec *api.Spec) error {
	powersOff := spec.Fencing != nil && spec.Fencing.Mode == api.PowerOff
	actions := []api.RuleAction{api.NoSchedule, api.Drain, api.Fence, api.StartRepair}
	statuses := []v1.ConditionStatus{v1.ConditionTrue, v1.ConditionFalse, v1.ConditionUnknown}
	switch {
	case rule.Type == "" || len(rule.Type) > longestConditionType:
		return fmt.Errorf("type must have from 1 to %d characters", longestConditionType)
	case rule.Type == string(v1.NodeReady):
		return errors.New("type must not be Ready, which gracePeriod and podEvictionTimeout govern")
	case !slices.Contains(statuses, rule.Status):
		return errors.New(`status must be "True", "False" or Unknown`)
	case !slices.Contains(actions, rule.Action):
		return errors.New("action must be NoSchedule, Drain, Fence or Repair")
	case rule.Action == api.Fence && !powersOff:
		return errors.New("action Fence needs fencing.mode: PowerOff")
	case rule.Action == api.StartRepair && spec.Repair == nil:
		return errors.New("action Repair needs repair.steps")
	}
	return validateDuration("for", rule.For)
}
