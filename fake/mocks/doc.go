// Package mocks holds go.uber.org/mock mocks of Trimtab's interfaces, for tests that
// expect particular calls. For tests of outcomes, package fake takes less setting up.
package mocks

//go:generate -command mockgen go run go.uber.org/mock/mockgen@v0.6.0 -package mocks -write_package_comment=false -write_command_comment=false
//go:generate mockgen -destination kpi.go github.com/trimtab-go/trimtab/kpi Source,Remote
//go:generate mockgen -destination intent.go github.com/trimtab-go/trimtab/intent State
//go:generate mockgen -destination controller.go github.com/trimtab-go/trimtab/intent/controller Tracer
//go:generate mockgen -destination v1alpha1.go -mock_names Interface=MockIntentClient github.com/trimtab-go/trimtab/intent/v1alpha1 Interface,Resource
//go:generate mockgen -destination actuator.go -mock_names Reviewer=MockActuatorReviewer,Forgetter=MockActuatorForgetter github.com/trimtab-go/trimtab/actuator Actuator,Observer,Effector,Maintainer,Reviewer,Forgetter,Pricer,PriceList
//go:generate mockgen -destination planner.go -mock_names Reviewer=MockPlannerReviewer,Forgetter=MockPlannerForgetter github.com/trimtab-go/trimtab/planner Planner,Reviewer,Memory,Forgetter
//go:generate mockgen -destination astar.go github.com/trimtab-go/trimtab/planner/astar Predictor,Learner
//go:generate mockgen -destination nodegroup.go github.com/trimtab-go/trimtab/nodegroup Provider,NodeGroup,Capacity
