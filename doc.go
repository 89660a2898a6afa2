// Package trimtab meets a service's objectives on Linode Kubernetes Engine at the
// lowest bill, by planning replicas, pod CPU and nodes together. This package holds
// no code. The lists below say which package to import for what.
//
// # Intents
//
// These packages work on any Kubernetes cluster.
//
//   - [github.com/trimtab-go/trimtab/intent/controller] runs the loop that measures, plans, acts and reports.
//   - [github.com/trimtab-go/trimtab/intent/v1alpha1] has the Intent and KPIProfile resources and their client.
//   - [github.com/trimtab-go/trimtab/kpi] measures objectives, through Prometheus or a Source of your own.
//   - [github.com/trimtab-go/trimtab/intent] is the view of a workload that planners and actuators get.
//   - [github.com/trimtab-go/trimtab/planner] has the interface to implement for a planner of your own.
//     The default is [github.com/trimtab-go/trimtab/planner/astar].
//   - [github.com/trimtab-go/trimtab/actuator] changes replicas, pods, CPU and nodes. Add an Actuator to plan another setting.
//   - [github.com/trimtab-go/trimtab/actuator/idoplugin] makes actuators of IDO's out-of-process plug-ins.
//
// # Nodes
//
// These packages work without intents, in place of the cluster-autoscaler.
//
//   - [github.com/trimtab-go/trimtab/nodegroup/autoscaler] buys nodes for pending pods, and drains those that are not needed.
//   - [github.com/trimtab-go/trimtab/nodegroup] has the interfaces to a cloud, and Capacity, through which planners reserve nodes.
//   - [github.com/trimtab-go/trimtab/nodegroup/lke] makes node groups of LKE pools, and reads the cloud-config.
//   - [github.com/trimtab-go/trimtab/nodegroup/externalgrpc] serves those groups to the upstream cluster-autoscaler.
//   - [github.com/trimtab-go/trimtab/pool] is the client for Linode's API.
//
// # Programs
//
//   - [github.com/trimtab-go/trimtab/intent/controller/manager] runs both loops with shared caches, one leader, health and metrics.
//   - [github.com/trimtab-go/trimtab/intent/controller/app] adds the stock flags to that, and takes your own parts.
//     The autoscaler and the externalgrpc server each have a package app too.
//
// # Testing
//
// [github.com/trimtab-go/trimtab/fake] has an LKE, a cluster and a KPI source on
// virtual time, and [github.com/trimtab-go/trimtab/fake/fakelke] has the LKE alone.
// The packages plannertest, actuatortest, nodegrouptest and kpitest hold the
// conformance suites, and the examples folder has complete programs.
//
// To change Trimtab itself, start with docs/architecture.md.
package trimtab
