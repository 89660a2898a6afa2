// This program does the library's main job from another module: an objective goes in,
// and replicas and LKE nodes follow half a day of generated load.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/plannertest"
)

func main() {
	newPlanner := func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, astar.Options{}) }
	result, err := plannertest.Replay(context.Background(), newPlanner, plannertest.ReplayOptions{Days: 0.5})
	if err != nil {
		log.Fatal(err)
	}
	score := result.Planner
	fmt.Printf("$%.2f, %.2f%% of minutes violated\n", score.Dollars, score.ViolatedPercent)
	if score.Dollars <= 0 || score.ViolatedPercent > 5 {
		log.Fatal("the objective was not kept")
	}
}
