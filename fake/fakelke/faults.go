package fakelke

import (
	"net/http"
	"slices"
	"time"
)

// Fault is a way for one call to go wrong. The zero value is no fault.
type Fault struct {
	kind        faultKind
	status      int
	contentType string
	body        string
	retryAfter  time.Duration
	// applied means that the call takes effect although its caller is not told so.
	applied bool
}

type faultKind int

const (
	healthy faultKind = iota
	replaced
	cutOff
	dropped
)

// Status refuses a call with an HTTP status, such as 408, 429 or 503, and Linode's form of error.
func Status(status int) Fault {
	if status == http.StatusTooManyRequests {
		return Error(status, "Too many requests")
	}
	return Error(status, http.StatusText(status))
}

// Error refuses a call with a status and a reason, such as 400 and "Linode busy.".
func Error(status int, reason string) Fault {
	return Reply(status, jsonType, string(failure(status, reason, "").body))
}

// EmptyReply answers with a status and no body at all, typed as JSON.
func EmptyReply(status int) Fault { return Reply(status, jsonType, "") }

// Reply answers with exactly this, and does not act on the call.
func Reply(status int, contentType, body string) Fault {
	return Fault{kind: replaced, status: status, contentType: contentType, body: body}
}

// CutOffReply acts on the call, and sends only the first half of the reply.
func CutOffReply() Fault { return Fault{kind: cutOff, applied: true} }

// LostReply acts on the call, and then drops the connection.
func LostReply() Fault { return Fault{kind: dropped, applied: true} }

// LostRequest drops the connection without acting on the call.
func LostRequest() Fault { return Fault{kind: dropped} }

// Applied makes the call take effect in spite of the fault, as when a gateway times out.
func (f Fault) Applied() Fault {
	f.applied = true
	return f
}

// RetryAfter adds a Retry-After header, in whole seconds.
func (f Fault) RetryAfter(wait time.Duration) Fault {
	f.retryAfter = wait
	return f
}

type faultScript struct {
	queue        []queuedFault
	hook         func(Call) Fault
	requests     map[Op]int
	soldOut      map[string]bool
	accountLimit int
	stalls       int
	stallAt      MachineStage
	stale        *poolListing
	staleUntil   time.Time
}

type queuedFault struct {
	op    Op
	left  int
	fault Fault
}

func newFaultScript() faultScript {
	return faultScript{requests: map[Op]int{}, soldOut: map[string]bool{}, accountLimit: -1}
}

func (l *LKE) edit(change func(*faultScript)) {
	l.lock()
	defer l.mu.Unlock()
	change(&l.script)
}

// Fail makes the next calls of a kind go wrong, so many times or, if times is negative,
// until Heal. Faults queue up, and the zero Fault lets calls pass. A pool.Client
// makes up to four attempts at a call, so fewer faults than that may go unnoticed.
func (l *LKE) Fail(op Op, times int, fault Fault) {
	if times != 0 {
		l.edit(func(s *faultScript) { s.queue = append(s.queue, queuedFault{op: op, left: times, fault: fault}) })
	}
}

// OnCall sets the function that sees each call before it is served. It may use the LKE,
// to check or change it at that very moment. A fault that it returns is used in place
// of those queued by Fail. Concurrent calls run it concurrently. Nil removes it.
func (l *LKE) OnCall(hook func(Call) Fault) { l.edit(func(s *faultScript) { s.hook = hook }) }

// SetSoldOut makes orders for a type fail, or succeed again.
func (l *LKE) SetSoldOut(linodeType string, soldOut bool) {
	l.edit(func(s *faultScript) { s.soldOut[linodeType] = soldOut })
}

// SetAccountLimit refuses orders that would give the account more than this many machines. A negative limit is none.
func (l *LKE) SetAccountLimit(machines int) {
	l.edit(func(s *faultScript) { s.accountLimit = machines })
}

// StallBoots makes the next n machines that are ordered stop for good at a stage.
// One that stops at MachineBooting is billed but never joins the cluster.
func (l *LKE) StallBoots(n int, at MachineStage) {
	l.edit(func(s *faultScript) { s.stalls, s.stallAt = n, min(at, MachineUsable) })
}

// FreezeLists makes lists of pools show the present state for a while, whatever changes.
// Reading a single pool still gives its current state.
func (l *LKE) FreezeLists(duration time.Duration) {
	now := l.lock()
	defer l.mu.Unlock()
	l.script.stale, l.script.staleUntil = l.currentListing(), now.Add(duration)
}

// Heal ends every scripted fault. The hook stays, as do machines that have stalled.
func (l *LKE) Heal() {
	l.edit(func(s *faultScript) {
		healed := newFaultScript()
		healed.hook, healed.requests = s.hook, s.requests
		*s = healed
	})
}

// Requests counts the calls of a kind that came with the right token, failed ones included.
func (l *LKE) Requests(op Op) (count int) {
	l.edit(func(s *faultScript) { count = s.requests[op] })
	return count
}

// nextFault counts a call and decides its fault.
func (l *LKE) nextFault(call Call) (fault Fault) {
	var hook func(Call) Fault
	l.edit(func(s *faultScript) {
		s.requests[AnyCall]++
		s.requests[call.Op]++
		hook = s.hook
	})
	if hook != nil {
		if fault = hook(call); fault.kind != healthy {
			return fault
		}
	}
	l.edit(func(s *faultScript) {
		at := slices.IndexFunc(s.queue, func(q queuedFault) bool { return q.op == call.Op || q.op == AnyCall })
		if at < 0 {
			return
		}
		fault = s.queue[at].fault
		if s.queue[at].left--; s.queue[at].left == 0 {
			s.queue = slices.Delete(s.queue, at, at+1)
		}
	})
	return fault
}
