package sim

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const (
	leastLatency = 4 * time.Millisecond
	// answerLag lets the watch tell of a write before its answer does.
	answerLag = time.Millisecond

	// The writer's timeouts.
	readTimeout  = 10 * time.Second
	writeTimeout = 65 * time.Second
)

// latency returns how long it takes to do something to an object, if no fault is in the way.
func (w *World) latency(what, object string) time.Duration {
	return w.chance.between(leastLatency, w.config.WorstLatency, what, object, w.elapsed)
}

func timeoutOf(request action.Request) time.Duration {
	if request.Kind.IsWrite() {
		return writeTimeout
	}
	return readTimeout
}

// carry takes a request to the API server through whatever fault is in its way, and brings back the result.
func (w *World) carry(request action.Request, answer func(action.Result)) {
	latency := w.latency(string(request.Kind), subject(request))
	timeout := timeoutOf(request)
	fault := w.faultFor(request)
	if fault != nil {
		latency = fault.Effect.prolong(latency, fault.Delay, timeout)
	}
	if latency >= timeout {
		w.After(timeout, func() { w.reply(failure(request, action.Lost), answer) })
		return
	}
	w.After(latency, func() { w.reply(w.serveDespite(fault, request), answer) })
}

func (w *World) serveDespite(fault *Fault, request action.Request) action.Result {
	if fault == nil || !w.Reachable() {
		return w.serve(request)
	}
	switch fault.Effect {
	case Fail:
		return failure(request, action.Failed)
	case Refuse:
		return failure(request, action.Refused)
	case Shed:
		result := failure(request, action.Failed)
		result.RetryAfter = fault.Delay
		return result
	case LoseAnswer:
		w.serve(request)
		return failure(request, action.Lost)
	default:
		return w.serve(request)
	}
}

// reply sends a result on its way back.
func (w *World) reply(result action.Result, answer func(action.Result)) {
	if result.Kind == action.ReadPause && !result.Answered() {
		result.Reply = w.replyToFailedPauseRead(result)
	}
	if result.StatusWrite().Canary {
		result.Reply = w.replyToCanary(result)
	}
	if !result.Answered() {
		w.note(Failures, subject(result.Request), string(result.Kind)+":", result.Err.Error())
	}
	if w.Hooks.Served != nil {
		w.Hooks.Served(result)
	}
	w.After(answerLag, func() { answer(result) })
}

// replyToFailedPauseRead fails only the pause of the whole cluster. Like the writer, it tries another read to tell
// the failure of that record from that of the API server.
func (w *World) replyToFailedPauseRead(result action.Result) action.PauseReply {
	reply := action.PauseReply{
		Cluster: action.PauseRecord{Err: result.Err},
		Scoped:  action.PauseRecord{Pauses: w.policies.pauses},
	}
	if result.Unanswered() {
		reply.OtherReadsWork = w.try(action.Request{Kind: action.ReadLease})
	}
	return reply
}

// replyToCanary likewise tries another write.
func (w *World) replyToCanary(result action.Result) action.CanaryReply {
	rejected := result.Outcome != action.OK && result.Outcome != action.Lost
	if !rejected || !w.TakesWrites() {
		return action.CanaryReply{}
	}
	return action.CanaryReply{OtherWritesWork: w.try(action.Request{Kind: action.WriteEvent})}
}

// try reports whether a request that is not the engine's own succeeds now. A fault that strikes it counts that.
func (w *World) try(request action.Request) bool {
	fault := w.faultFor(request)
	if !w.Reachable() {
		return false
	}
	if fault == nil {
		return true
	}
	return fault.Effect == Slow && fault.Delay < readTimeout
}

// tryList is try for the list with which a watch begins.
func (w *World) tryList(resource kube.Resource) bool {
	return w.try(action.Request{Kind: action.List, Body: action.OfResource{Resource: resource}})
}

// subject names what a request is about.
func subject(request action.Request) string {
	switch {
	case request.Pod != nil:
		return request.Pod.Name
	case request.Node != nil:
		return request.Node.Name
	case request.Event() != nil:
		return request.Event().Object.Name
	case request.Kind == action.List:
		return request.Resource().String()
	}
	return wholeCluster
}
