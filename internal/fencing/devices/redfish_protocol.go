package devices

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const (
	taskPollPeriod = time.Second
	maxUUIDBytes   = 128
)

var (
	failedTaskStates = []string{"Exception", "Killed", "Cancelled"}
	resetTypes       = map[power.State]string{power.On: "On", power.Off: "ForceOff", power.Shutdown: "GracefulShutdown"}
	// messageID matches an ID such as Base.1.8.InsufficientPrivilege.
	messageID = regexp.MustCompile(`^\w+(\.\d+)+\.\w+$`)
)

// computerSystem is the few fields of a system that we need. Firmware differs too much in the others.
type computerSystem struct {
	Type       string `json:"@odata.type"`
	PowerState string
	UUID       string
	// BootProgress is decoded apart, so that an odd one does no harm.
	BootProgress json.RawMessage
	// Actions is decoded only for a reset.
	Actions json.RawMessage
}

func (s computerSystem) state() power.State {
	switch s.PowerState {
	case "On":
		return power.On
	case "Off":
		return power.Off
	default:
		return power.Changing
	}
}

// resetAction is how a system is switched.
type resetAction struct {
	Target string
	// Types is empty if the BMC does not list them here. Only a request can tell then.
	Types []string `json:"ResetType@Redfish.AllowableValues"`
}

func (s computerSystem) resetAction() (resetAction, error) {
	var actions struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}
	// A list of types that is malformed must not stop a power-off, so only the target is checked.
	_ = json.Unmarshal(s.Actions, &actions)
	if actions.Reset.Target == "" {
		return resetAction{}, errors.New("the system offers no action #ComputerSystem.Reset")
	}
	return actions.Reset, nil
}

func (a resetAction) rulesOut(state power.State) bool {
	return len(a.Types) > 0 && !slices.Contains(a.Types, resetTypes[state])
}

// outcome is the few fields that we need of the answer to a reset, of a task, or of an error.
type outcome struct {
	Link        string `json:"@odata.id"`
	TaskMonitor string
	TaskState   string
	TaskStatus  string
	Messages    []message
	Error       struct {
		Code     string
		Messages []message `json:"@Message.ExtendedInfo"`
	}
}

type message struct {
	ID string `json:"MessageId"`
}

// parseOutcome takes what it can, since such an answer may also be empty or a web page.
func parseOutcome(body []byte) outcome {
	var o outcome
	_ = json.Unmarshal(body, &o)
	return o
}

// reason gives the ID of the BMC's last message. Its free text is left out, since that may repeat the password.
func (o outcome) reason() string {
	messages := slices.Concat([]message{{ID: o.Error.Code}}, o.Error.Messages, o.Messages)
	for _, m := range slices.Backward(messages) {
		if messageID.MatchString(m.ID) {
			return " (" + m.ID + ")"
		}
	}
	return ""
}

// getSystem takes one request.
func (c *redfishClient) getSystem(ctx context.Context) (computerSystem, error) {
	response, err := c.get(ctx, c.system.String())
	if err != nil {
		return computerSystem{}, err
	}
	var system computerSystem
	if err := json.Unmarshal(response.body, &system); err != nil {
		return computerSystem{}, fmt.Errorf("the answer is not a Redfish system: %w", err)
	}
	// Early firmware gives no type. The URL is a system's in any case.
	isOtherType := system.Type != "" && !strings.HasPrefix(system.Type, "#ComputerSystem.")
	switch {
	case isOtherType:
		return computerSystem{}, fmt.Errorf("the url names a %s, not a ComputerSystem", system.Type)
	case system.PowerState == "":
		return computerSystem{}, errors.New("the answer has no PowerState")
	case len(system.UUID) > maxUUIDBytes:
		return computerSystem{}, fmt.Errorf("the answer's UUID is over the limit of %d bytes", maxUUIDBytes)
	}
	return system, nil
}

// findOnlySystem reads a BMC's list of systems, and fails unless that has exactly one.
func (c *redfishClient) findOnlySystem(ctx context.Context) (*url.URL, error) {
	response, err := c.get(ctx, systemsPath)
	if err != nil {
		return nil, err
	}
	var list struct {
		Members []struct {
			Link string `json:"@odata.id"`
		}
	}
	if err := json.Unmarshal(response.body, &list); err != nil {
		return nil, fmt.Errorf("the answer is not a list of Redfish systems: %w", err)
	}
	if len(list.Members) != 1 {
		return nil, fmt.Errorf("the BMC has %d systems, so its address must name one", len(list.Members))
	}
	system, err := c.system.Parse(list.Members[0].Link)
	if err != nil || !sameOrigin(system, c.system) || !systemPath.MatchString(canonicalPath(system.Path)) {
		return nil, errOtherAddress
	}
	return system, nil
}

func (c *redfishClient) hasReached(ctx context.Context, state power.State) bool {
	system, err := c.getSystem(ctx)
	return err == nil && system.state() == state
}

// reset switches a system, and follows the task if the BMC makes one of it.
func (c *redfishClient) reset(
	ctx context.Context, system computerSystem, state power.State, allowed func() bool,
) error {
	action, err := system.resetAction()
	if err != nil {
		return err
	}
	if state == power.Shutdown && action.rulesOut(state) {
		return power.ErrNoOrderlyShutdown
	}
	body := fmt.Sprintf(`{"ResetType":%q}`, resetTypes[state])
	response, err := c.post(ctx, action.Target, body, allowed)
	if err != nil {
		return err
	}
	running, err := judgeTask(response)
	if !running {
		return err
	}
	link := taskLink(response)
	// The task of a shutdown lasts as long as the operating system likes, so the caller decides how long to wait.
	if link == "" || state == power.Shutdown {
		// The request was accepted, and only the power state can tell more.
		return nil
	}
	return c.awaitTask(ctx, link, state)
}

// awaitTask polls until a task ends, or until the system has the state: some BMCs are slow to close their tasks.
func (c *redfishClient) awaitTask(ctx context.Context, link string, state power.State) error {
	for {
		response, err := c.get(ctx, link)
		if err != nil {
			return fmt.Errorf("the reset's task: %w", err)
		}
		running, err := judgeTask(response)
		if !running {
			return err
		}
		if c.hasReached(ctx, state) {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the reset's task has not ended: %w", ctx.Err())
		case <-time.After(taskPollPeriod):
		}
	}
}

// judgeTask reports whether an answer tells of a task that still runs, and fails if it tells of one that failed.
func judgeTask(response redfishResponse) (bool, error) {
	task := parseOutcome(response.body)
	completed := task.TaskState == "Completed"
	completedBadly := completed && task.TaskStatus == "Critical"
	switch {
	case completedBadly, slices.Contains(failedTaskStates, task.TaskState):
		return false, fmt.Errorf("%w: the reset's task failed in the state %s%s",
			errBMCDeclined, task.TaskState, task.reason())
	case task.TaskState == "":
		return response.status == http.StatusAccepted, nil
	default:
		return !completed, nil
	}
}

// taskLink prefers the task itself to its monitor, which may forget a failure as soon as the task ends.
func taskLink(response redfishResponse) string {
	task := parseOutcome(response.body)
	switch {
	case task.TaskState != "" && task.Link != "":
		return task.Link
	case response.location != "":
		return response.location
	case task.TaskMonitor != "":
		return task.TaskMonitor
	default:
		return task.Link
	}
}
