package pool

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/linode/linodego"
	corev1 "k8s.io/api/core/v1"
)

// poolExtras holds what linodego's type lacks: a pool's locks and isolation, and whether the count was sent at all.
type poolExtras struct {
	Count     *int              `json:"count"`
	Locks     []json.RawMessage `json:"locks"`
	Isolation isolationJSON     `json:"isolation"`
}

// isolationJSON leaves a kind of address to Linode's default if it is nil.
type isolationJSON struct {
	PublicIPv4 *bool `json:"public_ipv4,omitempty"`
	PublicIPv6 *bool `json:"public_ipv6,omitempty"`
}

// createRequest adds what linodego cannot send: isolation, and a taint's empty value, which Linode requires.
type createRequest struct {
	linodego.LKENodePoolCreateOptions
	Taints    []taintJSON   `json:"taints"`
	Isolation isolationJSON `json:"isolation,omitzero"`
}

type taintJSON struct {
	Key    string             `json:"key"`
	Value  string             `json:"value"`
	Effect corev1.TaintEffect `json:"effect"`
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

func poolsFromAPI(got []linodego.LKENodePool, body []byte) ([]Pool, error) {
	var extras struct {
		Data []poolExtras `json:"data"`
	}
	if err := json.Unmarshal(body, &extras); err != nil {
		return nil, err
	}
	if extras.Data == nil || len(extras.Data) != len(got) {
		return nil, errors.New("a list without data")
	}
	pools := make([]Pool, len(got))
	for i := range got {
		var err error
		if pools[i], err = poolFromAPI(&got[i], extras.Data[i]); err != nil {
			return nil, err
		}
	}
	return pools, nil
}

func onePoolFromAPI(got *linodego.LKENodePool, body []byte) (Pool, error) {
	var extras poolExtras
	if err := json.Unmarshal(body, &extras); err != nil {
		return Pool{}, err
	}
	return poolFromAPI(got, extras)
}

func poolFromAPI(got *linodego.LKENodePool, extras poolExtras) (Pool, error) {
	if got.ID <= 0 || got.Type == "" || extras.Count == nil || got.Count < 0 {
		return Pool{}, fmt.Errorf("pool %d lacks a valid ID, type or count", got.ID)
	}
	pool := Pool{
		ID: got.ID,
		Spec: Spec{
			Type:              got.Type,
			Count:             got.Count,
			FirewallID:        valueOf(got.FirewallID),
			DiskEncryption:    string(got.DiskEncryption),
			Isolation:         Isolation{NoPublicIPv4: isFalse(extras.Isolation.PublicIPv4), NoPublicIPv6: isFalse(extras.Isolation.PublicIPv6)},
			KubernetesVersion: valueOf(got.K8sVersion),
			UpdateStrategy:    string(valueOf(got.UpdateStrategy)),
		},
		Autoscaled: got.Autoscaler.Enabled,
		Locked:     len(extras.Locks) > 0,
	}
	if len(got.Labels) > 0 {
		pool.Labels = got.Labels
	}
	pool.Tags = append(pool.Tags, got.Tags...)
	for _, disk := range got.Disks {
		pool.Disks = append(pool.Disks, Disk{SizeMiB: disk.Size, Type: disk.Type})
	}
	for _, taint := range got.Taints {
		pool.Taints = append(pool.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	for _, node := range got.Linodes {
		pool.Nodes = append(pool.Nodes, Node{ID: node.ID, LinodeID: node.InstanceID, Ready: node.Status == linodego.LKELinodeReady})
	}
	return pool, nil
}

func specToAPI(spec Spec) createRequest {
	var opts createRequest
	opts.LKENodePoolCreateOptions = linodego.LKENodePoolCreateOptions{
		Type:           spec.Type,
		Count:          spec.Count,
		Labels:         spec.Labels,
		Tags:           spec.Tags,
		FirewallID:     unlessZero(spec.FirewallID),
		DiskEncryption: unlessZero(linodego.InstanceDiskEncryption(spec.DiskEncryption)),
		K8sVersion:     unlessZero(spec.KubernetesVersion),
		UpdateStrategy: unlessZero(linodego.LKENodePoolUpdateStrategy(spec.UpdateStrategy)),
	}
	for _, disk := range spec.Disks {
		opts.Disks = append(opts.Disks, linodego.LKENodePoolDisk{Size: disk.SizeMiB, Type: disk.Type})
	}
	for _, taint := range spec.Taints {
		opts.Taints = append(opts.Taints, taintJSON{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	if spec.Isolation != (Isolation{}) {
		opts.Isolation = isolationJSON{PublicIPv4: new(!spec.Isolation.NoPublicIPv4), PublicIPv6: new(!spec.Isolation.NoPublicIPv6)}
	}
	return opts
}

// checkAcknowledgement refuses a reply to a deletion that is cut off, or is an error under a status of success.
func checkAcknowledgement(body []byte) error {
	var reply linodego.APIError
	if err := json.Unmarshal(body, &reply); err != nil {
		return err
	}
	if len(reply.Errors) > 0 {
		return reply
	}
	return nil
}

func plansFromAPI(types []linodego.LinodeType) []Plan {
	var plans []Plan
	for _, t := range types {
		if t.ID == "" || t.Price == nil || t.Price.Hourly <= 0 || t.VCPUs <= 0 || t.Memory <= 0 {
			continue
		}
		plan := Plan{
			ID: t.ID, Class: string(t.Class), CPUs: t.VCPUs, GPUs: t.GPUs, MemoryMiB: t.Memory, DiskMiB: t.Disk,
			Price: Price{Hourly: dollars(t.Price.Hourly), Monthly: dollars(t.Price.Monthly)},
		}
		for _, price := range t.RegionPrices {
			if price.Hourly <= 0 {
				continue
			}
			if plan.RegionPrices == nil {
				plan.RegionPrices = map[string]Price{}
			}
			plan.RegionPrices[price.ID] = Price{Hourly: dollars(price.Hourly), Monthly: dollars(price.Monthly)}
		}
		plans = append(plans, plan)
	}
	return plans
}

// dollars recovers the decimal that linodego rounded to a float32: 0.036, not 0.035999998.
func dollars(price float32) float64 {
	exact, _ := strconv.ParseFloat(strconv.FormatFloat(float64(price), 'g', -1, 32), 64)
	return exact
}

func linodesFromAPI(got []linodego.Instance) ([]Linode, error) {
	linodes := make([]Linode, len(got))
	for i := range got {
		if got[i].ID <= 0 || got[i].Created == nil {
			return nil, errors.New("a Linode lacks its ID or creation time")
		}
		linodes[i] = Linode{ID: got[i].ID, Created: *got[i].Created}
	}
	return linodes, nil
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
