package config

// Telemetry says where traces go.
type Telemetry struct{}

func defaultTelemetry() Telemetry { return Telemetry{} }

func (t Telemetry) check() error { return nil }
