package courier

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/stage"
	"github.com/berth/berth/internal/wire"
)

// Stage implements [site.Courier].
func (c *Courier) Stage(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	info, err := c.link.Info(ctx)
	if err != nil {
		return model.Place{}, err
	}
	bid = new(*bid) // the caller's may not be changed
	bid.Place = Place(info, c.link.Here(), bid, spec)
	script, pilots, err := c.pilotScript(info, box(bid))
	if err != nil {
		return model.Place{}, err
	}
	downloads, err := c.Depot.Download(ctx, bid.Owner, cmp.Or(spec.Parent, bid.Job), spec)
	if err != nil {
		return model.Place{}, err
	}
	inputs, err := c.Scanner.Scan(ctx, spec, downloads...)
	if err != nil {
		return model.Place{}, err
	}

	founding := relay.Founding{
		Box: box(bid),
		Bid: wire.Bid{
			Tag: bid.Tag, MaxIdle: c.site.MaxIdle, Dir: bid.Place.Dir, Time: spec.Limit(),
			Length: bid.Time, Window: spec.Window, Hold: spec.Hold, Guest: bid.Hosted(), Image: c.image(spec),
		},
		Files: map[string][]byte{mailbox.PilotScript: []byte(script)},
	}
	if founding.Bid.Renewed() {
		if founding.Bid.Skew, err = c.link.Skew(ctx); err != nil {
			return model.Place{}, err
		}
	}
	if spec.Check != "" {
		founding.Bid.Check = new(c.command(bid, spec, c.checkArgv(spec)))
	}
	if spec.Script != nil {
		founding.Files[mailbox.Script] = spec.Script.Text
	}
	if c.site.Setup != "" {
		founding.Files[mailbox.Setup] = []byte(c.site.Setup + "\n")
	}
	if _, err := relay.Create.Call(ctx, c.link, founding); err != nil {
		return model.Place{}, fmt.Errorf("make the bid's folder: %w", err)
	}

	progress := c.progress(bid)
	defer progress(0, 0)
	if err := c.sender.Send(ctx, append(pilots, inputs.Sources...), progress); err != nil {
		return model.Place{}, err
	}
	_, err = relay.Furnish.Call(ctx, c.link, relay.Furnishing{
		Box: box(bid), Dir: bid.Place.Dir, Make: bid.Place.Made, Inputs: inputs.Files, Lines: inputs.Lines,
	})
	return bid.Place, err
}

// checkArgv returns the command of a check. An image need not have bash.
func (c *Courier) checkArgv(spec *model.Spec) []string {
	if spec.Image == "" && c.site.Kind != config.KindKubernetes {
		return []string{"bash", "-c", spec.Check}
	}
	return []string{"/bin/sh", "-c", `exec "$(command -v bash || echo /bin/sh)" -c "$0"`, spec.Check}
}

func (c *Courier) image(spec *model.Spec) *wire.Image {
	if spec.Image == "" {
		return nil
	}
	image := &wire.Image{Name: spec.Image, Runtime: c.site.Container, GPUs: spec.Request.TotalGPUs() > 0, Entered: c.site.Kind == config.KindKubernetes}
	for _, name := range spec.Needs {
		if path := c.site.Paths[name]; filepath.IsAbs(path) {
			image.Paths = append(image.Paths, path)
		}
	}
	return image
}

// Place decides where the job runs: in the folder that it names; or else, at a site on this machine,
// where it was submitted, as under sbatch. A job that lists its inputs, and any job at a far site,
// gets a folder of its own, so that it finds the same files whichever site wins.
func Place(info relay.Info, here bool, bid *model.Bid, spec *model.Spec) model.Place {
	place := relay.OwnPlace(info.Workdir, bid.Tag)
	if spec.Hold { // it runs nothing, and so needs no folder but the bid's
		return model.Place{Folder: place.Folder, Dir: place.Folder}
	}
	base := info.Home
	if here = here && spec.ResultDir == ""; here { // or else its user is elsewhere
		base = spec.SubmitDir
	}
	switch dir := link.Resolve(spec.Chdir, info.Home); {
	case filepath.IsAbs(dir):
		place.Dir, place.Made = filepath.Clean(dir), false
	case dir != "" && (here || filepath.Clean(dir) != "."), here && !spec.HasInputs():
		place.Dir, place.Made = filepath.Join(base, dir), false
	}
	return place
}

func (c *Courier) command(bid *model.Bid, spec *model.Spec, argv []string) wire.Command {
	env := []string{"BERTH_JOB_ID=" + cmp.Or(spec.Parent, bid.Job).String(), "BERTH_SITE=" + bid.Site, "BERTH_SLOT_ID=" + bid.Slot.String()}
	for _, name := range spec.Needs {
		env = append(env, name+"="+c.site.Paths[name])
	}
	return wire.Command{Argv: argv, Dir: bid.Place.Dir, Env: append(env, spec.Env...)}
}

// pilotScript returns the script that the scheduler runs, and the binaries that it needs at the site.
// It is bash because dash would drop the exported function that "module" is.
func (c *Courier) pilotScript(info relay.Info, box mailbox.Box) (string, []stage.Source, error) {
	var script strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&script, format+"\n", args...) }
	fail := func(why string) string { return fmt.Sprintf("{ echo %s >&2; exit 1; }", platform.Quote("berth: "+why)) }

	line("#!/bin/bash")
	var sources []stage.Source
	if info.Self != "" || c.site.Kind == config.KindLocal {
		line("berth_pilot=%s", platform.Quote(cmp.Or(info.Self, c.Binaries.Self)))
	} else {
		binaries, err := c.Binaries.All()
		if err != nil {
			return "", nil, err
		}
		line("case $(uname -m) in")
		for _, b := range binaries {
			line("%s) berth_pilot=%s ;;", b.Machine, platform.Quote(filepath.Join(info.Workdir, b.Path)))
			sources = append(sources, stage.Source{Blob: b.Blob, Read: func(p []byte, offset int64) error {
				_, err := b.Open().ReadAt(p, offset)
				return err
			}})
		}
		missing := c.Binaries.Missing()
		for _, machine := range slices.Sorted(maps.Keys(missing)) {
			line("%s) %s ;;", machine, fail(missing[machine]))
		}
		line("*) %s ;;", fail("this node has an architecture that berth is not built for"))
		line("esac")
	}
	if c.site.Setup != "" {
		// Descriptor 3 holds the cores of a pilot on a lone machine, which nothing that the setup starts may keep.
		line(". %s 3>&- || %s", platform.Quote(box.Path(mailbox.Setup)), fail("the site's setup failed"))
	}
	line(`export %s="$berth_pilot" %s=%s`, tes.BinaryVariable, tes.RuntimeVariable, platform.Quote(c.site.Container))
	line(`exec "$berth_pilot" pilot %s %s`, c.site.Kind, platform.Quote(string(box)))
	return script.String(), sources, nil
}
