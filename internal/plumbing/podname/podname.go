// Package podname holds regular expressions for what a controller adds to its own name to name a pod.
// Generated parts have no vowels, so the pattern of web does not match the pods of web-admin.
package podname

const (
	// Random ends every generated name.
	Random = `[bcdfghjklmnpqrstvwxz2456789]{5}`
	// OfReplicaSet follows a ReplicaSet's name.
	OfReplicaSet = `-` + Random
	// OfDeployment begins with the template's hash, a 32-bit number with each digit replaced. The number of a CronJob's run is never one.
	OfDeployment = `-[4-9bcdf]{6,10}` + OfReplicaSet
	// OfStatefulSet is the pod's ordinal.
	OfStatefulSet = `-[0-9]+`
)
