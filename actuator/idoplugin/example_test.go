package idoplugin_test

import (
	"fmt"

	"github.com/trimtab-go/trimtab/actuator/idoplugin"
)

// A program gives the host's Actuators to its planner and its controller, and runs its Start beside them.
// Some plug-ins are never admitted.
func ExampleListen() {
	_, err := idoplugin.Listen(idoplugin.Options{Address: "127.0.0.1:0", Plugins: []idoplugin.Plugin{{Name: "scaleOut"}}})
	fmt.Println(err)
	// Output: IDO's plug-in scaleOut is refused, since Trimtab's own actuators for replicas, pod removal and CPU replace it
}
