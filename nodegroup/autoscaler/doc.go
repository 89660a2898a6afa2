// Package autoscaler buys nodes for pods that cannot be scheduled, and drains
// and deletes nodes that are no longer needed.
//
// Each scan reads the cloud once and the cluster from informers. It orders the
// cheapest mix of nodes for the pods that wait, removes the nodes whose pods fit
// elsewhere as their paid hour ends, and replaces dear nodes by cheaper ones.
// The ConfigMap cluster-autoscaler-status says why each node stays.
//
// A planner can price, hold and give back room through [nodegroup.Capacity],
// which [Autoscaler] implements.
//
// All that must outlive the process is kept on nodes and in ConfigMaps, so a
// new leader carries on where the last one stopped.
package autoscaler
