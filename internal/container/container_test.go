package container

import (
	"slices"
	"strings"
	"testing"
)

func TestEachRuntimeNamesTheImagesThatItRuns(t *testing.T) {
	for image, want := range map[string][]string{ // for Apptainer, Podman and Docker
		"debian:12":               {"docker://debian:12", "debian:12", "debian:12"},
		"docker://debian":         {"docker://debian", "debian", "debian"},
		"tool.sif":                {"tool.sif", "", ""},
		"oras://lab.example/tool": {"oras://lab.example/tool", "", ""},
		"docker-archive:/a.tar":   {"docker-archive:/a.tar", "docker-archive:/a.tar", ""},
	} {
		for i, r := range Runtimes {
			if got := r.Name(image); got != want[i] || Validate(image) != nil {
				t.Errorf("%s names %s %q, want %q", r, image, got, want[i])
			}
		}
	}
	for _, image := range []string{"", "-v", " a", "a\nb"} {
		if Validate(image) == nil {
			t.Errorf("%q was taken", image)
		}
	}
}

func TestACommandAsksForItsGPUsAndHidesItsVariables(t *testing.T) {
	p := Process{
		Image: "tool", Argv: []string{"true"}, Dir: "/work", GPUs: true, Env: []string{"KEY=secret", "CUDA_VISIBLE_DEVICES=2,3"},
		Mounts: []Mount{{Source: "/a,b", Target: "/in", ReadOnly: true}},
	}
	for r, gpus := range map[Runtime]string{Apptainer: "--nv", Podman: "--device=nvidia.com/gpu=3", Docker: `--gpus="device=2,3"`} {
		argv, env := r.Command(p)
		if !slices.Contains(argv, gpus) || !slices.Contains(argv, `type=bind,"source=/a,b",destination=/in,readonly`) ||
			argv[slices.Index(argv, "tool")-1] != "--" || strings.Contains(strings.Join(argv, " "), "secret") {
			t.Errorf("the command is %q", argv)
		}
		if !strings.Contains(env[0], "KEY=secret") || strings.Contains(env[0], devicesVariable) != (r == Apptainer) {
			t.Errorf("%s gets %q", r, env)
		}
	}
}
