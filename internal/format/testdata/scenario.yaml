title: "Été, two policies"
reaction: 5s
policies: [isolated, race]
sites:
  - name: campus
    cores: 1024
    scheduler: easy
    faults: {refusals: 2.5%}
workloads:
  - site: campus
    synthetic: {jobs: 3000, load: 85%}
