// Package faults holds the fault simulation, which is all tests.
//
// A seed makes a small world: a broker with two queues, two sites that sign and a peer, and users who order jobs,
// arrays, pools and slots. Then everything goes wrong, and an auditor checks the promises after every step, by what
// the sites have really run. The core, the engine, the calendars and the pilots' decisions are the production code.
// The disk, the network, the schedulers, the folders and the peer's API are models of it.
//
//	go test ./internal/sim/faults -seeds 10000
//	go test ./internal/sim/faults -run Promises -seed 4711 -seeds 1 -trace
package faults
