package gridengine

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// qstat returns a listing of one queue instance, which runs one job of the user "me".
func qstat(name, state string) string {
	return `<?xml version='1.0'?><job_info><queue_info><Queue-List><name>all.q@a</name><qtype>BIP</qtype>
<slots_used>2</slots_used><slots_total>4</slots_total><resource name="mem_total">1.5G</resource><resource name="gpu">1</resource>
<job_list><JB_job_number>7</JB_job_number><JB_name>` + name + `</JB_name><JB_owner>me</JB_owner><state>` + state + `</state>
<JAT_start_time>2030-01-02T03:04:05.678</JAT_start_time><slots>2</slots><hard_request name="h_rt">1:00:00</hard_request></job_list>
</Queue-List></queue_info><job_info/></job_info>`
}

func TestStates(t *testing.T) {
	for phase, states := range map[model.Phase]string{
		model.PhaseWaiting: "qw Rq hqw hRwq Eqw EhRqw",
		model.PhaseRunning: "r hr t Rr Rt s tS T RtT dr dRS",
		model.PhaseUnclear: "z P",
	} {
		for state := range strings.FieldsSeq(states) {
			l, err := decode[listing]("qstat", qstat("job", state))
			if e := l.snapshot("me", "all.q", time.Now()).Entries; err != nil || len(e) != 1 || e[0].Phase != phase || e[0].Hopeless != (state[0] == 'E') {
				t.Errorf("%s: got %+v, %v", state, e, err)
			}
		}
	}
}

func TestNoNameHidesTheListing(t *testing.T) {
	for _, name := range []string{"caf\xe9", "a\x01b", "\ufffe\uffff"} {
		if l, err := decode[listing]("qstat", qstat(name, "r")); err != nil || len(l.Instances) != 1 {
			t.Errorf("%q: got %+v, %v", name, l, err)
		}
	}
}

func TestAFailureInXMLIsNoEmptyQueue(t *testing.T) {
	if l, err := decode[listing]("qstat", `<?xml version='1.0'?><comunication_error><AN_status>11</AN_status></comunication_error>`); err == nil {
		t.Errorf("got %+v", l)
	}
}
