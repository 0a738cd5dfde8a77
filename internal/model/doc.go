// Package model holds Berth's vocabulary as plain values: sites and their queues, requests, jobs,
// slots, bids, grants and the records that pilots write.
//
// The JSON tags are the format of the store and of the site folders. Add fields freely; renaming
// one needs a migration.
package model
