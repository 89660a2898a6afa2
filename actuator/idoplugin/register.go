package idoplugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
)

const protocolVersion = "v1alpha1"

// registrar tells a plug-in whether it will be used. It keeps nothing, so a plug-in that
// restarts can register again, and a controller that restarts loses none.
type registrar struct {
	protocol.UnimplementedRegistrationServer
	clients []*client
	log     klog.Logger
}

func (r *registrar) Register(ctx context.Context, request *protocol.RegisterRequest) (*protocol.RegisterReply, error) {
	plugin := request.GetPlugin()
	name := fmt.Sprintf("%.64s", plugin.GetName())
	if refusal := r.admit(ctx, plugin); refusal != nil {
		r.log.Error(refusal, "Refused a plug-in", "plugin", name)
		return &protocol.RegisterReply{Error: refusal.Error()}, nil
	}
	r.log.Info("A plug-in has registered", "plugin", name)
	return &protocol.RegisterReply{Registered: true}, nil
}

func (r *registrar) admit(ctx context.Context, plugin *protocol.Plugin) error {
	if err := checkNotReplaced(plugin.GetName()); err != nil {
		return err
	}
	listed := slices.IndexFunc(r.clients, func(each *client) bool { return each.Name == plugin.GetName() })
	switch {
	case listed < 0:
		return fmt.Errorf("the operator has not listed the plug-in %.64q: see --plugin", plugin.GetName())
	case plugin.GetType() != protocol.Plugin_ACTUATOR:
		return errors.New("only actuators can be plug-ins")
	case plugin.GetVersion() != protocolVersion:
		return fmt.Errorf("the plug-in speaks %.64q, and the controller %s", plugin.GetVersion(), protocolVersion)
	case !r.clients[listed].connect(ctx):
		return fmt.Errorf("cannot connect to the plug-in's listed endpoint, %s; it says that it serves on %.300q", r.clients[listed].Endpoint, plugin.GetEndpoint())
	}
	return nil
}
