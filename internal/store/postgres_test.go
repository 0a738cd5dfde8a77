package store

import (
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

func TestAnyTextIsKeptAndFound(t *testing.T) {
	texts := []string{"nul\x00", "latin\xe9", "\xf4\x8f", "\U0010FF00", "\U0010FFE9", `\u0000`, `\` + "\x00", `\ud800`, "'\"%_"}
	onBoth(t, func(t *testing.T, path string) {
		s, _ := lead(t, path)
		for i, text := range texts {
			records, last := running(int64(i+1), "u1")
			job := records.Jobs[0]
			job.Key, job.Spec.Name, job.Spec.Pool, job.Site = text, text, text, text
			records.Events = []model.Event{{Job: job.ID, Kind: model.EventStarted, Detail: text}}
			records.Charges = []model.Charge{{Owner: text, Site: text, Queue: text}}
			must(t, s.Commit(t.Context(), records, last))

			id, _, err := s.JobByKey(t.Context(), "u1", text)
			must(t, err)
			same(t, job.ID, id)
			page, err := s.Jobs(t.Context(), Filter{Owner: "u1", Pool: text, Limit: 10})
			must(t, err)
			same(t, 1, len(page.Jobs))
			news, err := s.News(t.Context(), 0, job.ID, []model.EventKind{model.EventStarted})
			must(t, err)
			same(t, 1, len(news))
		}
	})
}

func TestThePasswordIsInNoError(t *testing.T) {
	url := testbed.Database(t)
	const secret = "hunter2"
	with := func(password string) string { return strings.Replace(url, testbed.PostgresPassword, password, 1) }
	for _, wrong := range []string{
		with(secret), with(secret + "@" + secret), with(secret + "/" + secret), with(secret + "#" + secret), with(secret + "%zz"), with(secret + " x"),
		with(secret) + "&sslmode=never", with("") + "&password=" + secret, strings.Replace(with(secret), "postgres:", "postgress:", 1),
		strings.Replace(url, "?", "-missing?", 1), "password=" + secret,
	} {
		_, err := OpenIn(t.Context(), t.TempDir(), wrong)
		if err == nil || strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), testbed.PostgresPassword) {
			t.Errorf("%s gave %v", wrong, err)
		}
	}
}

func TestServersThatStartTogetherMigrateInTurn(t *testing.T) {
	url := testbed.Database(t)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			if s, err := Open(t.Context(), url); err != nil {
				t.Error(err)
			} else {
				s.Close()
			}
		})
	}
	group.Wait()
}

func TestACommitIsDurableWhateverTheDatabasePrefers(t *testing.T) {
	s, _ := lead(t, testbed.Database(t)+"&synchronous_commit=off")
	var setting string
	must(t, s.writer.QueryRow(`SHOW synchronous_commit`).Scan(&setting))
	same(t, "on", setting)
}
