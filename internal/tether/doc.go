// Package tether serves sites whose pilots share no folder with the broker.
//
// The allocation runs "berth tether", which keeps the bid's ordinary folder on its own disk and serves the
// ordinary relay over a stream. When it first connects, the [Courier] stages the bid through that, and has
// it start the ordinary pilot. There are two ways to get the stream:
//
//   - At a batch site ([Options.Login]) the tether calls the broker's [Hub], over TLS and with a token.
//   - A driver that can open a shell in an allocation ([Options.Shell]) has it run [Waiting]. The courier
//     sends berth through the shell, which then splices itself to the tether.
//
// Each start of a tether is a life with a random name. The courier records the life that it has staged a
// bid in before a pilot runs there, and turns every other away. So no folder is made anew for an allocation
// that may have claimed a grant, and one that is requeued has lost its folder.
package tether
