package config

import (
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Limits bounds what callers and repositories can use.
type Limits struct {
	MaxRequestBytes         int64        `json:"maxRequestBytes"`
	MaxJSONDepth            int          `json:"maxJsonDepth"`
	MaxDocumentBytes        int64        `json:"maxDocumentBytes"`
	MaxBundleBytes          int64        `json:"maxBundleBytes"`
	MaxUpstreamMessageBytes int          `json:"maxUpstreamMessageBytes"`
	MaxResultChars          int          `json:"maxResultChars"`
	RequestsPerSecond       int          `json:"requestsPerSecond"`
	FailedLoginsPerMinute   int          `json:"failedLoginsPerMinute"`
	MaxConnections          int          `json:"maxConnections"`
	MaxRequestsInFlight     int64        `json:"maxRequestsInFlight"`
	MaxBytesInFlight        int64        `json:"maxBytesInFlight"`
	ClientTimeout           Milliseconds `json:"clientTimeoutMs"`
	ConnectionIdle          Milliseconds `json:"connectionIdleMs"`
	PolicyTimeout           Milliseconds `json:"policyTimeoutMs"`
	CallTimeout             Milliseconds `json:"callTimeoutMs"`
	MaxCallTime             Milliseconds `json:"maxCallTimeMs"`
	StartupTimeout          Milliseconds `json:"startupTimeoutMs"`
	IndexTimeout            Milliseconds `json:"indexTimeoutMs"`
	IndexWait               Milliseconds `json:"indexWaitMs"`
	ProcessIdle             Milliseconds `json:"processIdleMs"`
	ViewRetention           Milliseconds `json:"viewRetentionMs"`
	MaxProcesses            int          `json:"maxProcesses"`
	MaxRuntimeSlots         int          `json:"maxRuntimeSlots"`
	MaxCompanyRuntimeSlots  int          `json:"maxCompanyRuntimeSlots"`
	MaxCompanySessions      int          `json:"maxCompanySessions"`
	HomeRetention           Milliseconds `json:"homeRetentionMs"`
	CatalogRefresh          Milliseconds `json:"catalogRefreshMs"`
	ApprovalExpiry          Milliseconds `json:"approvalExpiryMs"`
	MaxFileBytes            int64        `json:"maxFileBytes"`
	CompanyDiskBytes        int64        `json:"companyDiskBytes"`
	AnswerCacheBytes        int64        `json:"answerCacheBytes"`
}

// Milliseconds is a limit on time.
type Milliseconds int64

// Duration converts the limit.
func (m Milliseconds) Duration() time.Duration { return time.Duration(m) * time.Millisecond }

func defaultLimits() Limits {
	return Limits{
		MaxRequestBytes: 4 << 20, MaxJSONDepth: 64, MaxDocumentBytes: 2 << 20, MaxBundleBytes: 64 << 20,
		MaxUpstreamMessageBytes: 32 << 20, MaxResultChars: 400_000,
		RequestsPerSecond: 10_000, FailedLoginsPerMinute: 60,
		MaxConnections: 4096, MaxRequestsInFlight: 2048, MaxBytesInFlight: 64 << 20,
		ClientTimeout: 30_000, ConnectionIdle: 600_000,
		PolicyTimeout: 1000, CallTimeout: 60_000, StartupTimeout: 120_000, IndexTimeout: 900_000, IndexWait: 10_000,
		MaxCallTime: 3_600_000, ProcessIdle: 600_000, ViewRetention: 7 * 24 * 3_600_000,
		MaxRuntimeSlots: 128, MaxCompanyRuntimeSlots: 64, MaxCompanySessions: 1024, HomeRetention: 7 * 24 * 3_600_000,
		CatalogRefresh: 300_000, ApprovalExpiry: 3_600_000,
		MaxProcesses: processesFor(hostMemory()),
		MaxFileBytes: 1 << 20, CompanyDiskBytes: 10 << 30, AnswerCacheBytes: 32 << 20,
	}
}

// hostMemory is the container's limit, if there is one. It is 0 where nobody can tell.
func hostMemory() uint64 {
	bytes, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	return bytes
}

// processesFor gives CodeGraph half of the memory. With fewer than two processes, one company would stall the others.
func processesFor(memory uint64) int {
	const usualProcess = 256 << 20
	return max(2, int(memory/2/usualProcess))
}
