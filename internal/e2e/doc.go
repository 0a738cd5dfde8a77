// Package e2e tests the berth binary as its users meet it, on real Slurm clusters behind a real sshd.
// It judges from outside: by marks that jobs leave, and by what the schedulers show.
package e2e
