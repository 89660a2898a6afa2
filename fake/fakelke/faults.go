package fake

import (
	"net/http"
	"slices"
	"time"
)

// LKEOp names a kind of API call.
type LKEOp string

// The calls that the fake serves.
const (
	// LKEAnyCall matches every call, in Fail and Requests.
	LKEAnyCall     LKEOp = ""
	LKEGetCluster  LKEOp = "GetCluster"
	LKEListPlans   LKEOp = "ListPlans"
	LKEListPools   LKEOp = "ListPools"
	LKEGetPool     LKEOp = "GetPool"
	LKECreatePool  LKEOp = "CreatePool"
	LKEUpdatePool  LKEOp = "UpdatePool"
	LKEDeletePool  LKEOp = "DeletePool"
	LKERecyclePool LKEOp = "RecyclePool"
	LKEGetNode     LKEOp = "GetNode"
	LKEDeleteNode  LKEOp = "DeleteNode"
	LKERecycleNode LKEOp = "RecycleNode"
	LKEListLinodes LKEOp = "ListLinodes"
	LKEGetLinode   LKEOp = "GetLinode"
)

// LKECall is an API call that is about to be served.
type LKECall struct {
	Op LKEOp
	// PoolID is set for a call on one pool, or on one of its nodes.
	PoolID int
	// NodeID is set for a call on one node.
	NodeID string
	// Count is what LKECreatePool or LKEUpdatePool asks for, or 0 if it sends none.
	Count int
	// Type and Tags are those of the pool that LKECreatePool orders.
	Type string
	Tags []string
}

// LKEFault is a way for one call to go wrong. The zero value is no fault.
type LKEFault struct {
	kind        lkeFaultKind
	status      int
	contentType string
	body        string
	retryAfter  time.Duration
	// applied means that the call takes effect although its caller is not told so.
	applied bool
}

type lkeFaultKind int

const (
	lkeHealthy lkeFaultKind = iota
	lkeReplaced
	lkeCutOff
	lkeDropped
)

// LKEStatus refuses a call with an HTTP status, such as 408, 429 or 503, and Linode's form of error.
func LKEStatus(status int) LKEFault {
	if status == http.StatusTooManyRequests {
		return LKEError(status, "Too many requests")
	}
	return LKEError(status, http.StatusText(status))
}

// LKEError refuses a call with a status and a reason, such as 400 and "Linode busy.".
func LKEError(status int, reason string) LKEFault {
	return LKEReply(status, lkeContentType, string(lkeFailure(status, reason, "").body))
}

// LKEEmptyReply answers with a status and no body at all, typed as JSON.
func LKEEmptyReply(status int) LKEFault { return LKEReply(status, lkeContentType, "") }

// LKEReply answers with exactly this, and does not act on the call.
func LKEReply(status int, contentType, body string) LKEFault {
	return LKEFault{kind: lkeReplaced, status: status, contentType: contentType, body: body}
}

// LKECutOffReply acts on the call, and sends only the first half of the reply.
func LKECutOffReply() LKEFault { return LKEFault{kind: lkeCutOff, applied: true} }

// LKELostReply acts on the call, and then drops the connection.
func LKELostReply() LKEFault { return LKEFault{kind: lkeDropped, applied: true} }

// LKELostRequest drops the connection without acting on the call.
func LKELostRequest() LKEFault { return LKEFault{kind: lkeDropped} }

// Applied makes the call take effect in spite of the fault, as when a gateway times out.
func (f LKEFault) Applied() LKEFault {
	f.applied = true
	return f
}

// RetryAfter adds a Retry-After header, in whole seconds.
func (f LKEFault) RetryAfter(wait time.Duration) LKEFault {
	f.retryAfter = wait
	return f
}

type lkeScript struct {
	queue        []lkeQueuedFault
	hook         func(LKECall) LKEFault
	requests     map[LKEOp]int
	soldOut      map[string]bool
	accountLimit int
	stalls       int
	stallAt      MachineStage
	stale        *lkeListing
	staleUntil   time.Time
}

type lkeQueuedFault struct {
	op    LKEOp
	left  int
	fault LKEFault
}

func newLKEScript() lkeScript {
	return lkeScript{requests: map[LKEOp]int{}, soldOut: map[string]bool{}, accountLimit: -1}
}

func (l *LKE) edit(change func(*lkeScript)) {
	l.lock()
	defer l.mu.Unlock()
	change(&l.script)
}

// Fail makes the next calls of a kind go wrong, so many times or, if times is negative,
// until Heal. Faults queue up, and the zero LKEFault lets calls pass. A pool.Client
// makes up to four attempts at a call, so fewer faults than that may go unnoticed.
func (l *LKE) Fail(op LKEOp, times int, fault LKEFault) {
	if times != 0 {
		l.edit(func(s *lkeScript) { s.queue = append(s.queue, lkeQueuedFault{op: op, left: times, fault: fault}) })
	}
}

// OnCall sets the function that sees each call before it is served. It may use the LKE,
// to check or change it at that very moment. A fault that it returns is used in place
// of those queued by Fail. Concurrent calls run it concurrently. Nil removes it.
func (l *LKE) OnCall(hook func(LKECall) LKEFault) { l.edit(func(s *lkeScript) { s.hook = hook }) }

// SetSoldOut makes orders for a type fail, or succeed again.
func (l *LKE) SetSoldOut(linodeType string, soldOut bool) {
	l.edit(func(s *lkeScript) { s.soldOut[linodeType] = soldOut })
}

// SetAccountLimit refuses orders that would pass this many machines. A negative limit is none.
func (l *LKE) SetAccountLimit(machines int) { l.edit(func(s *lkeScript) { s.accountLimit = machines }) }

// StallBoots makes the next n machines that are ordered stop for good at a stage.
// One that stops at MachineBooting is billed but never joins the cluster.
func (l *LKE) StallBoots(n int, at MachineStage) {
	l.edit(func(s *lkeScript) { s.stalls, s.stallAt = n, min(at, MachineUsable) })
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
	l.edit(func(s *lkeScript) {
		healed := newLKEScript()
		healed.hook, healed.requests = s.hook, s.requests
		*s = healed
	})
}

// Requests counts the calls of a kind that came with the right token, failed ones included.
func (l *LKE) Requests(op LKEOp) (count int) {
	l.edit(func(s *lkeScript) { count = s.requests[op] })
	return count
}

// nextFault counts a call and decides its fault.
func (l *LKE) nextFault(call LKECall) (fault LKEFault) {
	var hook func(LKECall) LKEFault
	l.edit(func(s *lkeScript) {
		s.requests[LKEAnyCall]++
		s.requests[call.Op]++
		hook = s.hook
	})
	if hook != nil {
		if fault = hook(call); fault.kind != lkeHealthy {
			return fault
		}
	}
	l.edit(func(s *lkeScript) {
		at := slices.IndexFunc(s.queue, func(q lkeQueuedFault) bool { return q.op == call.Op || q.op == LKEAnyCall })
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
