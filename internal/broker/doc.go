// Package broker is Berth's core: the life of jobs, slots, bids and grants, as a state machine that
// does no I/O, reads no clock and owns no goroutine.
//
// An input ([Broker.Submit], [Broker.Cancel], [Broker.Step]) only writes down what has happened.
// The broker then looks at each job and site that the input touched, and derives from their records
// what is to be done next. Recovery is therefore no special case: [New] loads the records and looks
// at all of them.
//
// The caller must:
//
//  1. Use a Broker from one goroutine at a time.
//  2. After any number of inputs, take the [Output], and commit its Changed records in one
//     transaction before it answers a client or carries out an effect.
//  3. Feed back the one answer that each [Effect] names, in any order and however late.
//  4. Send [Tick] at Output.Wake, and [Reported] for every bid that it was told to [Follow].
//  5. If a commit fails, throw the Broker away, with the answers still due to it, and make a new one
//     from the store.
package broker
