// Package protocol is the generated code of IDO's protocol for out-of-process actuators.
package protocol

//go:generate go run -C ../../../../internal/protogen . ../../actuator/idoplugin/internal/protocol/idoplugin.proto
