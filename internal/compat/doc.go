// Package compat holds the tests that keep Berth from breaking what its users rely on. It has no code of its own.
//
// A record, in testdata/records, lists what one interface offers, a fact to a line. A fixture, in
// testdata/fixtures, is a home and a site folder that an earlier build has left behind.
// docs/compatibility.md says how to add to either.
package compat
