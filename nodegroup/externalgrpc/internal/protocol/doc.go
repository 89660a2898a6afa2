// Package protocol is the generated code of the cluster-autoscaler's externalgrpc protocol.
package protocol

//go:generate go run -C ../../../../internal/protogen . ../../nodegroup/externalgrpc/internal/protocol/externalgrpc.proto
