package process

import "os/exec"

// SandboxGap says what the sandbox cannot do on this host.
func SandboxGap() string {
	return "macOS has no Landlock, so child processes are not confined; serve several tenants from Linux"
}

func startConfined(child *exec.Cmd, _ Spec) error { return child.Start() }
