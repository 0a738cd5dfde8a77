// Package forecast says how long a request will wait in a queue, as a distribution whose odds come
// true. docs/forecasting.md describes the method.
//
// A [Site] holds all that is known of one site. It does no I/O, takes the time from its caller, and
// is not safe for concurrent use. Tell it what happens, in any mixture of three ways:
//
//	s := forecast.NewSite(forecast.Options{})
//
//	s.Learn(history)          // the past, from accounting or a log
//	s.Observe(now, listing)   // each poll: other people's jobs, and the free cores
//	s.Submitted(now, key, r)  // jobs that the caller follows itself, such as its bids
//	s.Started(now, key)
//	s.Left(now, key)
//
// and ask it:
//
//	d := s.Forecast(now, forecast.Request{Queue: "batch", Cores: 64, Time: 2 * time.Hour})
//	d.Median(), d.Bound(), d.Within(15 * time.Minute), d.Given(waited).Median()
//
// The caller's duties:
//   - Call Left for every job given to Submitted. Listings never remove such a job, so they may
//     leave it out. One that lists it must use the same key, or the job counts twice.
//   - Ask before reporting: a forecast for a job that has been submitted puts it behind itself.
//     Keep the Distribution, and use Given while the job waits.
//   - Save MarshalBinary's bytes now and then. After UnmarshalBinary, repeat Submitted (and Started)
//     for the jobs still followed; the next listing removes the rest.
//
// [Estimator] is the part that needs no history: it plays a queue forward on requested times.
package forecast
