package fake

import (
	"github.com/trimtab-go/trimtab/fake/fakelke"
	"github.com/trimtab-go/trimtab/pool"
)

// The types of package fakelke, which documents them.
type (
	// LKE is Linode's API in memory.
	LKE = fakelke.LKE
	// LKEOptions describes an LKE.
	LKEOptions = fakelke.Options
	// LKEOp names a kind of API call.
	LKEOp = fakelke.Op
	// LKECall is an API call that is about to be served.
	LKECall = fakelke.Call
	// LKEFault is a way for one call to go wrong.
	LKEFault = fakelke.Fault
	// Machine is a Linode of the cluster at one moment.
	Machine = fakelke.Machine
	// MachineStage is how far a machine is on its way to being a usable node.
	MachineStage = fakelke.MachineStage
)

// The calls that concern a cluster's pools and nodes. Package fakelke has the others too.
const (
	LKEAnyCall     = fakelke.AnyCall
	LKEGetCluster  = fakelke.GetCluster
	LKEListPlans   = fakelke.ListPlans
	LKEListPools   = fakelke.ListPools
	LKEGetPool     = fakelke.GetPool
	LKECreatePool  = fakelke.CreatePool
	LKEUpdatePool  = fakelke.UpdatePool
	LKEDeletePool  = fakelke.DeletePool
	LKERecyclePool = fakelke.RecyclePool
	LKEGetNode     = fakelke.GetNode
	LKEDeleteNode  = fakelke.DeleteNode
	LKERecycleNode = fakelke.RecycleNode
	LKEListLinodes = fakelke.ListLinodes
	LKEGetLinode   = fakelke.GetLinode
)

// The stages of a machine.
const (
	MachineOrdered     = fakelke.MachineOrdered
	MachineBooting     = fakelke.MachineBooting
	MachineRegistered  = fakelke.MachineRegistered
	MachineInitialized = fakelke.MachineInitialized
	MachineUsable      = fakelke.MachineUsable
)

// NewLKE is [fakelke.New].
func NewLKE(opts LKEOptions) *LKE { return fakelke.New(opts) }

// LKEPlans is [fakelke.Plans].
func LKEPlans() []pool.Plan { return fakelke.Plans() }

// LKEStatus is [fakelke.Status].
func LKEStatus(status int) LKEFault { return fakelke.Status(status) }

// LKEError is [fakelke.Error].
func LKEError(status int, reason string) LKEFault { return fakelke.Error(status, reason) }

// LKEEmptyReply is [fakelke.EmptyReply].
func LKEEmptyReply(status int) LKEFault { return fakelke.EmptyReply(status) }

// LKEReply is [fakelke.Reply].
func LKEReply(status int, contentType, body string) LKEFault {
	return fakelke.Reply(status, contentType, body)
}

// LKECutOffReply is [fakelke.CutOffReply].
func LKECutOffReply() LKEFault { return fakelke.CutOffReply() }

// LKELostReply is [fakelke.LostReply].
func LKELostReply() LKEFault { return fakelke.LostReply() }

// LKELostRequest is [fakelke.LostRequest].
func LKELostRequest() LKEFault { return fakelke.LostRequest() }
