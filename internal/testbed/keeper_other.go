//go:build !linux

package testbed

import "syscall"

// Require stops a test before it gets here.
func keeperAttr(daemonSpec) *syscall.SysProcAttr { return nil }

func enclosureAttr() *syscall.SysProcAttr { return nil }

func nodeAttr() *syscall.SysProcAttr { return nil }
