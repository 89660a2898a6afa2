package intent_test

import (
	"fmt"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

func ExampleDerive() {
	measured := intent.Snapshot{
		Load:        kpi.Known(400),
		Observation: intent.Observation{Settings: intent.Settings{Replicas: 4, CPU: 500}},
	}.State()

	settings := measured.Settings().With("cache", "large")
	settings.Replicas = 6
	predicted := intent.Derive(measured, intent.WithSettings(settings), intent.WithLoad(kpi.Known(550)))

	fmt.Println(measured.Settings(), "at", measured.Load())
	fmt.Println(predicted.Settings(), "at", predicted.Load())
	// Output:
	// replicas=4 cpu=500m at 400
	// replicas=6 cpu=500m cache=large at 550
}
