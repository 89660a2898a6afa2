// Package trimtab meets a service's objectives on Linode Kubernetes Engine at the
// lowest bill, by planning replicas, pod CPU and nodes together. It holds no code:
// this is a tour of the packages that do.
//
// # Intents
//
// This half works on any Kubernetes cluster.
//
//   - [github.com/trimtab-go/trimtab/intent/controller] runs the loop: measure, plan, act, report.
//   - [github.com/trimtab-go/trimtab/intent/v1alpha1] has the Intent and KPIProfile resources and their client.
//   - [github.com/trimtab-go/trimtab/kpi] measures objectives, through Prometheus or a Source of your own.
//   - [github.com/trimtab-go/trimtab/intent] is the view of a workload that planners and actuators get.
//   - [github.com/trimtab-go/trimtab/planner] is the interface to replace if you want to decide otherwise.
//     The default is [github.com/trimtab-go/trimtab/planner/astar].
//   - [github.com/trimtab-go/trimtab/actuator] changes replicas, pods, CPU and nodes, and takes knobs of your own.
//
// # Nodes
//
// This half works without intents, in place of the cluster-autoscaler.
//
//   - [github.com/trimtab-go/trimtab/nodegroup/autoscaler] buys nodes for pending pods, and drains those that are not needed.
//   - [github.com/trimtab-go/trimtab/nodegroup] has the interfaces to a cloud, and Capacity, where the halves meet.
//   - [github.com/trimtab-go/trimtab/nodegroup/lke] makes node groups of one-node pools, and reads the cloud-config.
//   - [github.com/trimtab-go/trimtab/nodegroup/externalgrpc] serves those groups to the upstream cluster-autoscaler.
//   - [github.com/trimtab-go/trimtab/pool] talks to Linode.
//
// # Testing
//
// [github.com/trimtab-go/trimtab/fake] has an LKE, a cluster and a KPI source on
// virtual time. The packages plannertest, actuatortest and nodegrouptest hold the
// conformance suites, and the examples folder has programs that wire it all together.
package trimtab
