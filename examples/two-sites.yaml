# A crowded cluster, and a roomier one that can't be relied on. The jobs are made up, so no log is needed:
#
#     berth sim run examples/two-sites.yaml

title: A busy cluster and a flaky one
seed: 1                     # the same seed gives the same results
reaction: 5s                # how long the broker takes to hear that a bid has started

# Each policy gets the same jobs. Gains are measured against isolated, where every job stays at home.
policies: [isolated, random, least-loaded, earliest, race]
race: {max_bids: 2, widen_after: 10s}

sites:
  - name: campus
    cores: 256
    scheduler: easy         # or fcfs, or conservative
    poll: 60s               # the broker lists the queue at most once in this time

  - name: regional
    cores: 256
    max_bids: 50            # the most bids that the broker may have here at once
    faults:
      refusals: 5%          # of submissions are turned down for now
      lost_replies: 1%      # of calls are carried out and never answered
      delay: 3s             # the longest that a call takes
      outages:
        - {at: 5d, for: 12h}              # the scheduler starts nothing and answers nothing
        - {at: 12d, for: 2h, link: true}  # the site works on, out of the broker's sight

workloads:
  # To replay real jobs, put "log: campus.swf" in place of "synthetic". Paths start from this folder.
  - site: campus
    synthetic: {jobs: 3000, load: 85%}    # together they ask for 85% of the site's capacity

  - site: regional
    synthetic: {jobs: 1750, load: 50%}
    brokered: 25%           # the rest go straight to the site's own scheduler
