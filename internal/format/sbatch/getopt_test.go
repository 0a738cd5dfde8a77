package sbatch

import (
	"strings"
	"testing"
)

// These rules are those of sbatch 22.05, except where it would misread a slip in silence.

func TestQuoting(t *testing.T) {
	for directives, want := range map[string]string{
		`-J a#b`:             "a",
		`-J a\#b`:            "a#b",
		`-J "a #b"`:          "a #b",
		`-J "a\"b"`:          `a"b`,
		`-J 'a\b'`:           "ab",
		`-J a\\b`:            `a\b`,
		`-J "it's"`:          "it's",
		`-J a"b c"d`:         "ab cd",
		`-J a # it's`:        "a",
		`-J=a`:               "=a",
		`-J -n2`:             "-n2",
		`-J $USER`:           "$USER",
		`--job=a`:            "a",
		`-Ja -Jb`:            "b",
		`-Ja --job-name=`:    "",
		"-J\na":              "a",
		"-J\ta\r":            "a",
		"-J caf\xe9":         "café",
		"-J\u00a0a\u00a0# b": "a",
		"-\u200bJ a\u200b":   "a",
		`-J Ann’s–2 # “c”`:   "Ann’s–2",
		`-J "“a”"`:           "“a”",
	} {
		if got := mustRead(t, script(directives)).Spec.Name; got != want {
			t.Errorf("%q gives the name %q, want %q", directives, got, want)
		}
	}
}

func TestPassThrough(t *testing.T) {
	for directives, want := range map[string]string{
		"-Os -koff --nice --export ALL":            "--overcommit --oversubscribe --no-kill=off --nice --export=ALL",
		"--tmp=1G --hint=multithread --tmp=2G":     "--hint=multithread --tmp=2G",
		"--mail-type=end --mail-type=NONE,BEGIN":   "--mail-type=BEGIN,END",
		"--mail-user= --dependency=":               "",
		"--requeue --no-requeue":                   "--no-requeue",
		"--oversubscribe --exclusive":              "",
		"--exclusive --exclusive=user":             "--exclusive=user",
		"--wait --parsable -Q -v -M a --help":      "",
		"--open-mode=truncate --res=a":             "",
		"--segment=4 --oom --stepmgr":              "--segment=4 --oom-kill-step --stepmgr",
		"--x11 --container-im=a --container b":     "--x11 --container-image=a --container=b",
		"--gres=gpu:2,shard:1 -G4":                 "--gres=gpu:2,shard:1",
		"--gpus-per-task=1 --gres=gpu:a:1,gpu:b:1": "--gpus-per-task=1 --gres=gpu:b:1",
		"--gres=gpu:0 --gpus=0":                    "",
	} {
		var got []string
		for _, d := range mustRead(t, script(directives)).Spec.Script.Directives {
			got = append(got, d.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q passes on %q, want %q", directives, got, want)
		}
	}
}

func TestBadDirectives(t *testing.T) {
	for directives, want := range map[string]string{
		"--partiton=a":           "job:2: unknown option --partiton: did you mean --partition? If a site's plugin adds it, declare it under plugin_options in config.yaml",
		"--workdir=/tmp":         "job:2: unknown option --workdir: did you mean --chdir?",
		"--licence-to-run":       "job:2: unknown option --licence-to-run: if a site's plugin adds it",
		"--node=2":               "job:2: --node is ambiguous: write one of --nodefile, --nodelist, --nodes",
		"-z":                     "job:2: unknown option -z",
		"-output=log":            "job:2: -output has one dash: write --output",
		"--requeue=1":            "job:2: --requeue takes no value",
		"-J":                     "job:2: --job-name needs a value",
		"--account\n--time=5":    "job:2: --account needs a value",
		"--nice 5":               `job:2: "5" is not an option`,
		`-J a\ b`:                `job:2: "b" is not an option`,
		"-n2 -- -c2":             `job:2: "--" is not an option`,
		"-J it's":                "job:2: the quote ' is never closed",
		"-J “a b”":               "job:2: the directive has a curly quote (U+201C '“')",
		"–time=5":                `job:2: "–time=5" has a typographic dash (U+2013 '–')`,
		"--cpus–per–task=5":      `job:2: "--cpus–per–task=5" has a typographic dash`,
		"-t 1–0":                 `job:2: --time "1–0": it has a typographic dash`,
		"-n1\n--time '2 hours'":  `job:3: --time "2 hours": want minutes, HH:MM:SS or D-HH:MM`,
		"--time=bad --time=5":    `job:2: --time "bad"`,
		"--ntasks = 2":           `job:2: --ntasks "=": write --ntasks=VALUE, with no spaces`,
		"-n $N":                  `job:2: --ntasks "$N": variables are not expanded`,
		"-c0":                    `job:2: --cpus-per-task "0": want a whole number from 1 to 10000000`,
		"-N2-1":                  `job:2: --nodes "2-1": put the smaller number first`,
		"-N1-":                   `job:2: --nodes "1-": want a whole number`,
		"--mem=1.5G":             `job:2: --mem "1.5G": want a whole number of K, M, G or T`,
		"--mem=9999999999999T":   `job:2: --mem "9999999999999T": want at most 1024T`,
		"--gres=gpu=1":           `job:2: --gres "gpu=1": want NAME[:TYPE][:COUNT]`,
		"--gres=GPU:1":           `job:2: --gres "GPU:1": write gpu in lower case`,
		"-G a100:many":           `job:2: --gpus "a100:many": want a count`,
		"--exclusive=yes":        `job:2: --exclusive "yes"`,
		"--mail-type=done":       `job:2: --mail-type "done"`,
		"--signal=B:WINCH":       `job:2: --signal "B:WINCH": want [B:]SIGNAL[@SECONDS]`,
		"--signal=USR1@70000":    `job:2: --signal "USR1@70000": want at most 65535 seconds`,
		"--open-mode=w":          `job:2: --open-mode "w": want append or truncate`,
		"--hint=fast":            `job:2: --hint "fast": want one of compute_bound`,
		"--wait-all-nodes=2":     `job:2: --wait-all-nodes "2": want 0 or 1`,
		"-S two":                 `job:2: --core-spec "two": want a whole number`,
		"-x n[1-":                `job:2: --exclude "n[1-": want brackets in pairs`,
		"-a 3-1":                 `job:2: --array "3-1": the range 3-1 is empty`,
		"-a 1-3:0":               `job:2: --array "1-3:0": want a step`,
		"-a 1:2":                 `job:2: --array "1:2": want indexes such as`,
		"-a 0-99999999999":       `job:2: --array "0-99999999999": want at most 100000000 tasks`,
		"--mem=0\n--mem-per-c=1": "job:3: --mem-per-cpu conflicts with --mem on line 2",
		"--cpus-per-gpu=2\n-c2":  "job:3: --cpus-per-task conflicts with --cpus-per-gpu on line 2",
		"-N1\n-n4 --tasks=2\n-Q": "job:3: 4 tasks at 2 a node do not fit on 1 node",
	} {
		_, err := Read("job", []byte(script(directives)), testOptions)
		wantInvalid(t, directives, err, want)
	}
}
