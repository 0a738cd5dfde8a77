package joblog

import (
	"strings"
	"testing"
	"time"
)

var sacctSample = strings.ReplaceAll(`State|JobID|JobName|Submit|Eligible|Start|End|Timelimit|ReqCPUS|AllocCPUS
COMPLETED|10|a|b|@00:00|@01:00|@03:00|@13:00|1-02:00:00|4|8
COMPLETED|10.batch|batch|@03:00|@03:00|@03:00|@13:00||8|8
CANCELLED by 1001|11_4|x|@00:00|@00:00|@05:00|@05:00|30:00|2K|0
CANCELLED by 1001|11_5|x|@00:00|Unknown|None|@05:00|00:30:00|1|0
CANCELLED by 0|12+0|x|@00:00|@00:00|@00:00|@00:30|UNLIMITED|1|1
RUNNING|13|x|@00:00|@00:00|@00:07|Unknown|Partition_Limit|1|1
PENDING|14_[1-9%2]|x|@00:00|@02:00|Unknown|Unknown|01:00:00|1|0
PENDING|15|x|@00:00|Unknown|Unknown|Unknown|01:00:00|1|0
FAILED|16|x|@00:00|yesterday|@00:07|@00:08|01:00:00|1|1
FAILED|17|x|@00:00|@00:00|@00:07|@00:08|1 hour|1|1
FAILED|18|x|@00:00
`, "@", "2027-01-05T10:")

func TestSacct(t *testing.T) {
	zone := time.FixedZone("", 3600)
	ten := time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC).Unix()
	r, records := read(t, sacctSample, zone)

	var ids []string
	for i := range records {
		ids = append(ids, records[i].ID.String())
		records[i].ID = JobID{}
	}
	same(t, r.Format, Sacct)
	same(t, ids, []string{"10", "11_4", "11_5", "12+0", "13", "14", "15"})
	same(t, records, []Record{
		{Submit: ten + 60, Wait: 120, Run: 600, Limit: 26 * 3600, Cores: 4, Allocated: 8},
		{Submit: ten, Wait: 300, Run: Unknown, Limit: 1800, Cores: 2048, State: Withdrawn},
		{Submit: ten, Wait: Unknown, Run: Unknown, Limit: 1800, Cores: 1, State: Withdrawn},
		{Submit: ten, Run: 30, Limit: Unknown, Cores: 1, Allocated: 1},
		{Submit: ten, Wait: 7, Run: Unknown, Limit: Unknown, Cores: 1, Allocated: 1, State: Running},
		{Submit: ten + 120, Wait: Unknown, Run: Unknown, Limit: 3600, Cores: 1, State: Waiting},
		{Submit: ten, Wait: Unknown, Run: Unknown, Limit: 3600, Cores: 1, State: Held},
	})
	same(t, r.BadLines, []BadLine{
		{10, `Eligible is "yesterday": want a time such as 2027-01-05T10:00:00; unset SLURM_TIME_FORMAT`},
		{11, `Timelimit is "1 hour": want a duration such as 01:30:00 or 2-00:00:00`},
		{12, "want 10 fields as in the header, found 4"},
	})
}

func TestSacctWithRawColumnsAndARepeatedHeader(t *testing.T) {
	const part = "JobIDRaw|User|Partition|Submit|Start|End|TimelimitRaw|NCPUS|State|\n5|ada|gpu|1000|1010|1070|2|4|TIMEOUT|\n"
	r, records := read(t, part+part, nil)
	want := Record{ID: ID(5), Submit: 1000, Wait: 10, Run: 60, Limit: 120, Cores: 4, Allocated: 4, User: "ada", Queue: "gpu", Partition: "gpu"}
	same(t, records, []Record{want, want})
	same(t, r.BadLineCount, 0)
}

func TestSacctAsASpreadsheetSavesIt(t *testing.T) {
	const plain = "JobID|Partition|Submit|Start|End|Timelimit|ReqCPUS|State\n7|a,b|100|160|220|10:00|4|COMPLETED\n"
	_, want := read(t, plain, nil)
	for name, text := range map[string]string{
		"semicolons": strings.ReplaceAll(plain, "|", ";"),
		"tabs":       strings.ReplaceAll(plain, "|", "\t"),
		"commas":     strings.NewReplacer("|", ",", "a,b", `"a,b"`).Replace(plain),
		"quotes":     `"` + strings.NewReplacer("|", `"|"`, "State\n", "State\"\n\"", "COMPLETED", `COMPLETED"`).Replace(plain),
	} {
		if _, got := read(t, text, nil); len(got) != 1 || got[0] != want[0] || got[0].Queue != "a,b" {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
