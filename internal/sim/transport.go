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

// carry takes a request to the API server through whatever fault is in its way, and brings back the result.
func (w *World) carry(request action.Request, answer func(action.Result)) {
	wait := w.chance.between(leastLatency, w.config.WorstLatency, string(request.Kind), subject(request), w.elapsed)
	timeout := readTimeout
	if request.Kind.IsWrite() {
		timeout = writeTimeout
	}
	fault := w.faultFor(request)
	if fault != nil && fault.Effect == Slow {
		wait += fault.Delay
	}
	timesOut := wait >= timeout || fault != nil && fault.Effect == Hang
	if timesOut {
		wait = timeout
	}
	w.After(wait, func() {
		result := failure(request, action.Lost)
		if !timesOut {
			result = w.serveDespite(fault, request)
		}
		result.OthersAnswer = w.othersAnswer(result)
		if !result.Answered() {
			w.note(Failures, subject(request), string(request.Kind)+":", result.Err.Error())
		}
		if w.Hooks.Served != nil {
			w.Hooks.Served(result)
		}
		w.After(answerLag, func() { answer(result) })
	})
}

func (w *World) serveDespite(fault *Fault, request action.Request) action.Result {
	if fault == nil || w.outages > 0 {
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
	}
	return w.serve(request)
}

// othersAnswer is the second request with which the writer tells the failure of one record from that of the API server.
func (w *World) othersAnswer(result action.Result) bool {
	switch {
	case result.Kind == action.ReadPause && result.Unanswered():
		return w.answers(action.Request{Kind: action.ReadLease, Resource: kube.Leases})
	case result.Canary && result.Outcome != action.OK && result.Outcome != action.Lost:
		return w.takesWrites() && w.answers(action.Request{Kind: action.WriteEvent})
	}
	return false
}

// answers reports whether a request that is not the engine's own would succeed now.
func (w *World) answers(request action.Request) bool {
	fault := w.faultFor(request)
	return w.outages == 0 && (fault == nil || fault.Effect == Slow && fault.Delay < readTimeout)
}

// subject names what a request is about.
func subject(request action.Request) string {
	switch {
	case request.Pod != nil:
		return request.Pod.Name
	case request.Node != nil:
		return request.Node.Name
	case request.Event != nil:
		return request.Event.Object.Name
	case request.Kind == action.List:
		return request.Resource.String()
	}
	return "cluster"
}
